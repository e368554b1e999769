#schedule = #nvfp4.schedule<target = "sm_90a", tile = [128, 16, 128], stream_k = true, ctas = 3>
#schedule1 = #nvfp4.schedule<target = "sm_90a", tile = [128, 16, 128], widen_in_kernel = true>
module {
  func.func @layers(%arg0: tensor<?x256xf32>, %arg1: tensor<256x128xi8>, %arg2: tensor<2x4x32x4x4xf8E4M3FN>) -> tensor<?x256xf32> {
    %c0 = arith.constant 0 : index
    %dim = tensor.dim %arg0, %c0 : tensor<?x256xf32>
    %0 = tensor.empty(%dim) : tensor<?x128xi8>
    %1 = tensor.empty(%dim) : tensor<?x16xf8E4M3FN>
    %2 = tensor.empty(%dim) : tensor<?x256xf32>
    %3:2 = nvfp4.quantize ins(%arg0 : tensor<?x256xf32>) outs(%0, %1 : tensor<?x128xi8>, tensor<?x16xf8E4M3FN>) -> tensor<?x128xi8>, tensor<?x16xf8E4M3FN>
    %4:2 = nvfp4.matmul lhs(%3#0, %3#1 : tensor<?x128xi8>, tensor<?x16xf8E4M3FN>) rhs(%arg1, %arg2 : tensor<256x128xi8>, tensor<2x4x32x4x4xf8E4M3FN>) outs(%0, %1 : tensor<?x128xi8>, tensor<?x16xf8E4M3FN>) {schedule = #schedule} -> tensor<?x128xi8>, tensor<?x16xf8E4M3FN>
    %5 = nvfp4.matmul lhs(%4#0, %4#1 : tensor<?x128xi8>, tensor<?x16xf8E4M3FN>) rhs(%arg1, %arg2 : tensor<256x128xi8>, tensor<2x4x32x4x4xf8E4M3FN>) outs(%2 : tensor<?x256xf32>) {schedule = #schedule1} -> tensor<?x256xf32>
    return %5 : tensor<?x256xf32>
  }
}

