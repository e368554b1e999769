// RUN: nvfp4-opt --nvfp4-insert-checks --split-input-file --verify-diagnostics \
// RUN:   --mlir-print-local-scope %s | FileCheck %s

!values = memref<?x64xi8>
!scales = memref<?x2x32x4x4xf8E4M3FN>
!out = memref<?x?xf32>

// Both checks come before either launch.
// CHECK-LABEL: func @two_ops(
// CHECK-SAME:    %[[A:[^:]*]]: {{[^%]*}}%[[S:[^:]*]]: {{[^%]*}}%[[C:[^:]*]]: {{[^%]*}}%[[D:[^:]*]]:
// CHECK-NEXT:    nvtile.check "nvfp4.matmul" (%[[A]], %[[S]], %[[A]], %[[S]], %[[C]])
// CHECK-SAME:      <"K", multiple = 16>
// CHECK-SAME:      <"lhs values", affine_map<(d0, d1, d2, d3) -> (d1, d3 floordiv 2)>, alignment = 16, contiguous = 1>
// CHECK-SAME:      <"rhs scales", affine_map<(d0, d1, d2, d3) -> (d2 ceildiv 128, d3 ceildiv 64, 32, 4, 4)>, alignment = 16, contiguous = 3>
// CHECK-SAME:      <"outs", affine_map<(d0, d1, d2, d3) -> (d1, d2)>, alignment = 4, contiguous = 1, written = true>
// CHECK-NEXT:    nvtile.check "nvfp4.grouped_matmul" ({{.*}}%[[C]], {{.*}}%[[D]]) {{.*}} {grouped}
// CHECK-NEXT:    nvfp4.matmul
// CHECK-NEXT:    nvfp4.grouped_matmul
func.func @two_ops(%a: !values, %s: !scales, %c: !out, %d: !out) {
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales) outs(%c : !out)
  nvfp4.grouped_matmul lhs(%a, %s, %a, %s : !values, !scales, !values, !scales)
                       rhs(%a, %s, %a, %s : !values, !scales, !values, !scales)
                       outs(%c, %d : !out, !out)
  return
}

// A check waits for its operands, and stays in the op's branch.
// CHECK-LABEL: func @in_a_branch(
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      memref.cast
// CHECK-NEXT:      nvtile.check
func.func @in_a_branch(%a: !values, %s: !scales, %c: memref<8x8xf32>, %if: i1) {
  scf.if %if {
    %d = memref.cast %c : memref<8x8xf32> to !out
    nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales) outs(%d : !out)
  }
  return
}

// -----

!values = memref<2x8x64xi8, strided<[520, 64, 1]>>
!scales = memref<2x1x2x32x4x4xf8E4M3FN>

func.func @batch_stride(%a: !values, %s: !scales, %c: memref<2x8x8xf16>) {
  // expected-error @+1 {{expected lhs values to have a stride that is a multiple of 16 in dimension 0, but got 520}}
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales) outs(%c : memref<2x8x8xf16>)
  return
}

// -----

!values = memref<8x64xi8>
!scales = memref<1x2x32x4x4xf8E4M3FN>
!out = memref<8x8xf16, strided<[1, 8]>>

func.func @column_major(%a: !values, %s: !scales, %c: !out) {
  // expected-error @+1 {{expected outs to have stride 1 in dimension 1, but got 8}}
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales) outs(%c : !out)
  return
}

// -----

!values = memref<8x64xi8, affine_map<(i, j) -> (i floordiv 2, i mod 2, j)>>
!scales = memref<1x2x32x4x4xf8E4M3FN>

func.func @tiled(%a: !values, %s: !scales, %c: memref<8x8xf16>) {
  // expected-error @+1 {{expected lhs values to have a strided layout}}
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales) outs(%c : memref<8x8xf16>)
  return
}
