#schedule = #nvfp4.schedule<target = "sm_100a", tile = [128, 64, 256]>
module {
  func.func @experts(%arg0: memref<?x32xi8>, %arg1: memref<?x1x32x4x4xf8E4M3FN>, %arg2: memref<?x16x32xi8>, %arg3: memref<?x1x1x32x4x4xf8E4M3FN>, %arg4: memref<f32>, %arg5: memref<?xi32>, %arg6: memref<?x16xf32>) {
    nvfp4.ragged_matmul lhs(%arg0, %arg1 : memref<?x32xi8>, memref<?x1x32x4x4xf8E4M3FN>) rhs(%arg2, %arg3 : memref<?x16x32xi8>, memref<?x1x1x32x4x4xf8E4M3FN>) divisor(%arg4 : memref<f32>) offsets(%arg5 : memref<?xi32>) outs(%arg6 : memref<?x16xf32>) {schedule = #schedule}
    return
  }
}
