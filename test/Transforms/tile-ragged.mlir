// RUN: %opt --nvtile-tile %s | %fold | FileCheck %s

#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 64, 256], cluster = [1, 2], swap = true>
!a = memref<300x128xi8>
!sa = memref<3x4x32x4x4xf8E4M3FN>
!w = memref<5x256x128xi8>
!sw = memref<5x2x4x32x4x4xf8E4M3FN>

// A cluster has 128 rows, so five experts have at most seven row tiles.
// CHECK-LABEL: func @blackwell
// CHECK-DAG:     %[[WORDS:.*]] = arith.constant 32 : index
// CHECK:         %[[TABLE:.*]] = nvtile.scratch(%[[WORDS]]) : memref<?xi32>
// CHECK:         nvtile.launch @nvfp4_kernels::@nvfp4_plan_rows(%arg4, %arg5, %[[TABLE]])
// CHECK:         %[[SCALES:.*]] = nvtile.scratch({{.*}}) : memref<?x4x32x4x4xf8E4M3FN>
// CHECK:         nvtile.launch @nvfp4_kernels::@nvfp4_gather_scales(%arg1, %[[TABLE]], %[[SCALES]])
// CHECK:         nvtile.launch @nvfp4_kernels::@nvfp4_ragged_matmul(%arg0, %[[SCALES]], %arg2, %arg3, %[[TABLE]], %arg5)

// CHECK:       nvtile.kernel @nvfp4_ragged_matmul{{.*}} space [1, 128]
// CHECK:         scf.forall (%[[PADDED:.*]], %[[N:.*]]) = (0, 0) to (%{{.*}}, 256) step (64, 128)
// CHECK:           llvm.load %{{.*}} -> vector<4xi32>
// CHECK:           %[[ROWS:.*]] = memref.subview %{{.*}}[0, 0] [%{{.*}}, 256] [1, 1]
// CHECK:           nvtile.load %{{.*}}[%[[M:[^,]*]], %{{[^,]*}}] : memref<300x128xi8>
// CHECK:           nvtile.load %{{.*}}[%[[EXPERT:[^,]*]], %[[N]], %{{.*}}] : memref<5x256x128xi8>
// CHECK:           nvtile.load %{{.*}}[%[[EXPERT]], %[[N]], %{{.*}}] : memref<5x2x4x32x4x4xf8E4M3FN>
// CHECK:           nvtile.store %{{.*}} to %[[ROWS]][%[[M]], %[[N]]] transposed
func.func @blackwell(%a: !a, %sa: !sa, %w: !w, %sw: !sw, %o: memref<6xi32>, %c: memref<300x256xf16>) {
  nvfp4.ragged_matmul lhs(%a, %sa : !a, !sa) rhs(%w, %sw : !w, !sw)
      offsets(%o : memref<6xi32>) outs(%c : memref<300x256xf16>) {schedule = #s}
  return
}

// -----

#s = #nvfp4.schedule<target = "sm_90a", tile = [128, 8, 128]>
!a = memref<9x64xi8>
!sa = memref<1x2x32x4x4xf8E4M3FN>
!w = memref<5x8x64xi8>
!sw = memref<5x1x2x32x4x4xf8E4M3FN>

// Widening takes the scales of the whole matrix as they are.
// CHECK-LABEL: func @hopper
// CHECK:         nvtile.launch @nvfp4_kernels::@nvfp4_plan_rows
// CHECK-NOT:     nvtile.launch
// CHECK:         nvtile.launch @nvfp4_kernels::@nvfp4_widen(%arg0, %arg1,
// CHECK:         nvtile.launch @nvfp4_kernels::@nvfp4_ragged_matmul
func.func @hopper(%a: !a, %sa: !sa, %w: !w, %sw: !sw, %o: memref<6xi32>, %c: memref<9x8xf16>) {
  nvfp4.ragged_matmul lhs(%a, %sa : !a, !sa) rhs(%w, %sw : !w, !sw)
      offsets(%o : memref<6xi32>) outs(%c : memref<9x8xf16>) {schedule = #s}
  return
}
