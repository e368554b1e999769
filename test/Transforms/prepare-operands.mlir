// RUN: nvfp4-opt %s --split-input-file --nvtile-prepare-operands --cse | FileCheck %s

!a = memref<?x32xi8>
!rows = memref<?x4xf8E4M3FN>
!b = memref<8x32xi8>
!s = memref<1x1x32x4x4xf8E4M3FN>
!c = memref<?x8xf16>

// CHECK-LABEL: func @row_major
// CHECK:      %[[FIRST:.*]] = nvtile.scratch(%{{.*}}) : memref<?x1x32x4x4xf8E4M3FN>
// CHECK-NEXT: nvfp4.block_scales ins(%arg1 : {{.*}}) outs(%[[FIRST]] : {{.*}}) stream(%arg5)
// CHECK-NEXT: nvfp4.matmul lhs(%arg0, %[[FIRST]] :
// CHECK-NEXT: nvfp4.matmul lhs(%arg0, %[[FIRST]] :
// Another stream, or an unknown effect, needs another conversion.
// CHECK:      nvfp4.block_scales
// CHECK-NEXT: nvfp4.matmul
// CHECK-NEXT: call @change
// CHECK:      nvfp4.block_scales
func.func @row_major(%a: !a, %sa: !rows, %b: !b, %sb: !s, %c: !c, %stream: i64) {
  nvfp4.matmul lhs(%a, %sa : !a, !rows) rhs(%b, %sb : !b, !s) outs(%c : !c) stream(%stream)
  nvfp4.matmul lhs(%a, %sa : !a, !rows) rhs(%b, %sb : !b, !s) outs(%c : !c) stream(%stream)
  nvfp4.matmul lhs(%a, %sa : !a, !rows) rhs(%b, %sb : !b, !s) outs(%c : !c)
  call @change() : () -> ()
  nvfp4.matmul lhs(%a, %sa : !a, !rows) rhs(%b, %sb : !b, !s) outs(%c : !c)
  return
}
func.func private @change()

// -----

!padded = memref<4x24xi8, strided<[32, 1]>>
!dense = memref<8x24xi8>
!s = memref<1x1x32x4x4xf8E4M3FN>

// CHECK-LABEL: func @half_step
// CHECK:      nvtile.check "nvfp4.matmul" {{.*}}"rhs values"
// CHECK-NOT:  nvtile.check
// CHECK:      %[[ROWS:.*]] = arith.select %[[NEEDED:.*]], %c8, %c0
// CHECK-NEXT: %[[COPY:.*]] = nvtile.scratch(%[[ROWS]]) from(%arg5 : memref<256xi8>) {on_demand} : memref<?x32xi8>
// CHECK:      nvtile.launch @nvfp4_kernels::@nvfp4_repack(%arg2, %[[COPY]]) extents(
// CHECK:      %[[VIEW:.*]] = memref.reinterpret_cast %[[COPY]] to offset: [%c0], sizes: [8, 24], strides: [%c32, 1]
// CHECK:      %[[RHS:.*]] = arith.select %[[NEEDED]], %[[VIEW]],
// CHECK-NEXT: nvfp4.matmul lhs(%arg0, %arg1 : {{.*}}) rhs(%[[RHS]], %arg3 :
// CHECK:      nvtile.kernel @nvfp4_repack
// CHECK:      llvm.load {{.*}} -> vector<8xi8>
func.func @half_step(%a: !padded, %sa: !s, %b: !dense, %sb: !s, %c: memref<4x8xf16>, %w: memref<256xi8>) {
  nvfp4.matmul lhs(%a, %sa : !padded, !s) rhs(%b, %sb : !dense, !s) outs(%c : memref<4x8xf16>)
      workspace(%w : memref<256xi8>)
  return
}

// -----

!v = memref<?x32xi8, strided<[?, 1]>>
!s = memref<?x1x32x4x4xf8E4M3FN>

// CHECK-LABEL: func @whole_steps
// CHECK-NEXT: nvfp4.matmul
// CHECK-NEXT: return
func.func @whole_steps(%a: !v, %s: !s, %c: memref<?x?xf16>) {
  nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%a, %s : !v, !s) outs(%c : memref<?x?xf16>)
  return
}
