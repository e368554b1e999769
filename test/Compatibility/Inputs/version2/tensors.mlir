module {
  func.func @square(%arg0: tensor<40x64xf4E2M1FN>, %arg1: tensor<40x4xf8E4M3FN>) -> tensor<40x40xf16> {
    %0 = tensor.empty() : tensor<40x32xi8>
    %1 = tensor.empty() : tensor<1x1x32x4x4xf8E4M3FN>
    %2 = tensor.empty() : tensor<40x40xf16>
    %3 = nvfp4.pack ins(%arg0 : tensor<40x64xf4E2M1FN>) outs(%0 : tensor<40x32xi8>) -> tensor<40x32xi8>
    %4 = nvfp4.block_scales ins(%arg1 : tensor<40x4xf8E4M3FN>) outs(%1 : tensor<1x1x32x4x4xf8E4M3FN>) -> tensor<1x1x32x4x4xf8E4M3FN>
    %5 = nvfp4.matmul lhs(%3, %4 : tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>) rhs(%3, %4 : tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>) outs(%2 : tensor<40x40xf16>) -> tensor<40x40xf16>
    return %5 : tensor<40x40xf16>
  }
  func.func @expand(%arg0: tensor<40x32xi8>, %arg1: tensor<40x4xf8E4M3FN>) -> (tensor<40x64xf4E2M1FN>, tensor<40x64xbf16>) {
    %0 = tensor.empty() : tensor<40x64xf4E2M1FN>
    %1 = tensor.empty() : tensor<40x64xbf16>
    %2 = nvfp4.unpack ins(%arg0 : tensor<40x32xi8>) outs(%0 : tensor<40x64xf4E2M1FN>) -> tensor<40x64xf4E2M1FN>
    %3 = nvfp4.dequantize ins(%arg0, %arg1 : tensor<40x32xi8>, tensor<40x4xf8E4M3FN>) outs(%1 : tensor<40x64xbf16>) -> tensor<40x64xbf16>
    return %2, %3 : tensor<40x64xf4E2M1FN>, tensor<40x64xbf16>
  }
  func.func @quantize(%arg0: tensor<40x64xf16>, %arg1: tensor<f32>, %arg2: tensor<f32>) -> (tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>) {
    %0 = tensor.empty() : tensor<40x32xi8>
    %1 = tensor.empty() : tensor<1x1x32x4x4xf8E4M3FN>
    %2:2 = nvfp4.quantize ins(%arg0 : tensor<40x64xf16>) outs(%0, %1 : tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>) multiplier(%arg1 : tensor<f32>) divisor(%arg2 : tensor<f32>) -> tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>
    return %2#0, %2#1 : tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>
  }
  func.func @dequantize(%arg0: tensor<40x32xi8>, %arg1: tensor<1x1x32x4x4xf8E4M3FN>, %arg2: tensor<f32>, %arg3: tensor<f32>) -> tensor<40x64xf32> {
    %0 = tensor.empty() : tensor<40x64xf32>
    %1 = nvfp4.dequantize ins(%arg0, %arg1 : tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>) multiplier(%arg2 : tensor<f32>) divisor(%arg3 : tensor<f32>) outs(%0 : tensor<40x64xf32>) -> tensor<40x64xf32>
    return %1 : tensor<40x64xf32>
  }
}

