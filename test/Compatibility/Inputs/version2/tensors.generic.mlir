"builtin.module"() ({
  "func.func"() <{function_type = (tensor<40x64xf4E2M1FN>, tensor<40x4xf8E4M3FN>) -> tensor<40x40xf16>, sym_name = "square"}> ({
  ^bb0(%arg9: tensor<40x64xf4E2M1FN>, %arg10: tensor<40x4xf8E4M3FN>):
    %9 = "tensor.empty"() : () -> tensor<40x32xi8>
    %10 = "tensor.empty"() : () -> tensor<1x1x32x4x4xf8E4M3FN>
    %11 = "tensor.empty"() : () -> tensor<40x40xf16>
    %12 = "nvfp4.pack"(%arg9, %9) : (tensor<40x64xf4E2M1FN>, tensor<40x32xi8>) -> tensor<40x32xi8>
    %13 = "nvfp4.block_scales"(%arg10, %10) : (tensor<40x4xf8E4M3FN>, tensor<1x1x32x4x4xf8E4M3FN>) -> tensor<1x1x32x4x4xf8E4M3FN>
    %14 = "nvfp4.matmul"(%12, %13, %12, %13, %11) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0>}> : (tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>, tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>, tensor<40x40xf16>) -> tensor<40x40xf16>
    "func.return"(%14) : (tensor<40x40xf16>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<40x32xi8>, tensor<40x4xf8E4M3FN>) -> (tensor<40x64xf4E2M1FN>, tensor<40x64xbf16>), sym_name = "expand"}> ({
  ^bb0(%arg7: tensor<40x32xi8>, %arg8: tensor<40x4xf8E4M3FN>):
    %5 = "tensor.empty"() : () -> tensor<40x64xf4E2M1FN>
    %6 = "tensor.empty"() : () -> tensor<40x64xbf16>
    %7 = "nvfp4.unpack"(%arg7, %5) : (tensor<40x32xi8>, tensor<40x64xf4E2M1FN>) -> tensor<40x64xf4E2M1FN>
    %8 = "nvfp4.dequantize"(%arg7, %arg8, %6) <{operandSegmentSizes = array<i32: 1, 1, 0, 0, 1, 0>}> : (tensor<40x32xi8>, tensor<40x4xf8E4M3FN>, tensor<40x64xbf16>) -> tensor<40x64xbf16>
    "func.return"(%7, %8) : (tensor<40x64xf4E2M1FN>, tensor<40x64xbf16>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<40x64xf16>, tensor<f32>, tensor<f32>) -> (tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>), sym_name = "quantize"}> ({
  ^bb0(%arg4: tensor<40x64xf16>, %arg5: tensor<f32>, %arg6: tensor<f32>):
    %2 = "tensor.empty"() : () -> tensor<40x32xi8>
    %3 = "tensor.empty"() : () -> tensor<1x1x32x4x4xf8E4M3FN>
    %4:2 = "nvfp4.quantize"(%arg4, %2, %3, %arg5, %arg6) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0>}> : (tensor<40x64xf16>, tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>, tensor<f32>, tensor<f32>) -> (tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>)
    "func.return"(%4#0, %4#1) : (tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>, tensor<f32>, tensor<f32>) -> tensor<40x64xf32>, sym_name = "dequantize"}> ({
  ^bb0(%arg0: tensor<40x32xi8>, %arg1: tensor<1x1x32x4x4xf8E4M3FN>, %arg2: tensor<f32>, %arg3: tensor<f32>):
    %0 = "tensor.empty"() : () -> tensor<40x64xf32>
    %1 = "nvfp4.dequantize"(%arg0, %arg1, %arg2, %arg3, %0) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0>}> : (tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>, tensor<f32>, tensor<f32>, tensor<40x64xf32>) -> tensor<40x64xf32>
    "func.return"(%1) : (tensor<40x64xf32>) -> ()
  }) : () -> ()
}) : () -> ()

