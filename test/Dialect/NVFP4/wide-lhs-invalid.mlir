// RUN: nvfp4-opt %s --split-input-file --verify-diagnostics --nvfp4-insert-checks

!v = memref<?x?xi8>
!s = memref<?x?x32x4x4xf8E4M3FN>
!a = memref<3x32xi8>
func.func @packed(%a: !a, %b: !v, %s: !s, %c: memref<3x8xf16>) {
  // expected-error @+1 {{expected lhs to have scales, or else f16 or bf16 elements, but got 'i8'}}
  nvfp4.matmul lhs(%a : !a) rhs(%b, %s : !v, !s) outs(%c : memref<3x8xf16>)
  return
}

// -----

!v = memref<?x?xi8>
!s = memref<?x?x32x4x4xf8E4M3FN>
!a = memref<3x64xf32>
func.func @too_wide(%a: !a, %b: !v, %s: !s, %c: memref<3x8xf16>) {
  // expected-error @+1 {{expected lhs to have scales, or else f16 or bf16 elements, but got 'f32'}}
  nvfp4.matmul lhs(%a : !a) rhs(%b, %s : !v, !s) outs(%c : memref<3x8xf16>)
  return
}

// -----

!v = memref<?x?xi8>
!s = memref<?x?x32x4x4xf8E4M3FN>
!a = memref<1x3x64xf16>
func.func @rank(%a: !a, %b: !v, %s: !s, %c: memref<3x8xf16>) {
  // expected-error @+1 {{expected lhs to have rank 2, but got 3}}
  nvfp4.matmul lhs(%a : !a) rhs(%b, %s : !v, !s) outs(%c : memref<3x8xf16>)
  return
}

// -----

!v = memref<?x?xi8>
!s = memref<?x?x32x4x4xf8E4M3FN>
!a = memref<3x24xf16>
func.func @depth(%a: !a, %b: !v, %s: !s, %c: memref<3x8xf16>) {
  // expected-error @+1 {{expected lhs to have a K that is a multiple of 16}}
  nvfp4.matmul lhs(%a : !a) rhs(%b, %s : !v, !s) outs(%c : memref<3x8xf16>)
  return
}

// -----

!v = memref<8x32xi8>
!s = memref<?x?x32x4x4xf8E4M3FN>
!a = memref<3x32xf16>
func.func @other_depth(%a: !a, %b: !v, %s: !s, %c: memref<3x8xf16>) {
  // expected-error @+1 {{expected rhs values to have size 16 (K/2) in dimension 1, but got 32}}
  nvfp4.matmul lhs(%a : !a) rhs(%b, %s : !v, !s) outs(%c : memref<3x8xf16>)
  return
}

// -----

!v = memref<?x?xi8>
!s = memref<?x?x32x4x4xf8E4M3FN>
!a = memref<4x64xbf16>
func.func @other_rows(%a: !a, %b: !v, %s: !s, %c: memref<3x8xf16>) {
  // expected-error @+1 {{expected outs to have size 4 (M) in dimension 0, but got 3}}
  nvfp4.matmul lhs(%a : !a) rhs(%b, %s : !v, !s) outs(%c : memref<3x8xf16>)
  return
}

// -----

!v = memref<?x?xi8>
!s = memref<?x?x32x4x4xf8E4M3FN>
!a = memref<3x64xf16, strided<[68, 1]>>
func.func @row_stride(%a: !a, %b: !v, %s: !s, %c: memref<3x8xf16>) {
  // expected-error @+1 {{expected lhs to have a stride that is a multiple of 8 in dimension 0, but got 68}}
  nvfp4.matmul lhs(%a : !a) rhs(%b, %s : !v, !s) outs(%c : memref<3x8xf16>)
  return
}

// -----

!v = memref<?x?xi8>
!s = memref<?x?x32x4x4xf8E4M3FN>
!a = memref<3x64xf16, strided<[1, 8]>>
func.func @transposed(%a: !a, %b: !v, %s: !s, %c: memref<3x8xf16>) {
  // expected-error @+1 {{expected lhs to have stride 1 in dimension 1, but got 8}}
  nvfp4.matmul lhs(%a : !a) rhs(%b, %s : !v, !s) outs(%c : memref<3x8xf16>)
  return
}

// -----

!v = memref<?x?xi8>
!s = memref<?x?x32x4x4xf8E4M3FN>
func.func @scaled(%a: memref<3x64xf16>, %b: !v, %s: !s, %c: memref<3x8xf16>) {
  // expected-error @+1 {{expected lhs values to have packed i8 elements, but got 'f16'}}
  nvfp4.matmul lhs(%a, %s : memref<3x64xf16>, !s) rhs(%b, %s : !v, !s) outs(%c : memref<3x8xf16>)
  return
}

// -----

!v = memref<?x?xi8>
!s = memref<?x?x32x4x4xf8E4M3FN>
!h = memref<?x?xf16>
func.func @mixed_groups(%a: !h, %b: !v, %s: !s, %c: !h, %z: !h) {
  // expected-error @+1 {{expected lhs to list 2 operands (a matrix of floats for each problem), but got 3}}
  nvfp4.grouped_matmul lhs(%a, %b, %s : !h, !v, !s) rhs(%b, %s, %b, %s : !v, !s, !v, !s) outs(%c, %z : !h, !h)
  return
}

// -----

!v = memref<?x?xi8>
!s = memref<?x?x32x4x4xf8E4M3FN>
!h = memref<?x?xf16>
func.func @mixed_types(%a: !h, %x: memref<?x?xbf16>, %b: !v, %s: !s, %c: !h, %z: !h) {
  // expected-error @+1 {{expected lhs of group 1 to have 'f16' elements like group 0, but got 'bf16'}}
  nvfp4.grouped_matmul lhs(%a, %x : !h, memref<?x?xbf16>) rhs(%b, %s, %b, %s : !v, !s, !v, !s) outs(%c, %z : !h, !h)
  return
}
