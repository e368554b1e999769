#schedule = #nvfp4.schedule<target = "sm_90a", tile = [128, 8, 128]>
module {
  func.func @linear(%arg0: memref<?x32xi8>, %arg1: memref<?x1x32x4x4xf8E4M3FN>, %arg2: memref<16x32xi8>, %arg3: memref<1x1x32x4x4xf8E4M3FN>, %arg4: memref<?x16xf32, strided<[?, 1]>>) {
    nvfp4.matmul lhs(%arg0, %arg1 : memref<?x32xi8>, memref<?x1x32x4x4xf8E4M3FN>) rhs(%arg2, %arg3 : memref<16x32xi8>, memref<1x1x32x4x4xf8E4M3FN>) outs(%arg4 : memref<?x16xf32, strided<[?, 1]>>) {schedule = #schedule}
    return
  }
}
