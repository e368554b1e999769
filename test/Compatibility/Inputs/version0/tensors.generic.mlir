"builtin.module"() ({
  "func.func"() <{function_type = (tensor<40x64xf4E2M1FN>, tensor<40x4xf8E4M3FN>) -> tensor<40x40xf16>, sym_name = "square"}> ({
  ^bb0(%arg2: tensor<40x64xf4E2M1FN>, %arg3: tensor<40x4xf8E4M3FN>):
    %4 = "tensor.empty"() : () -> tensor<40x32xi8>
    %5 = "tensor.empty"() : () -> tensor<1x1x32x4x4xf8E4M3FN>
    %6 = "tensor.empty"() : () -> tensor<40x40xf16>
    %7 = "nvfp4.pack"(%arg2, %4) : (tensor<40x64xf4E2M1FN>, tensor<40x32xi8>) -> tensor<40x32xi8>
    %8 = "nvfp4.block_scales"(%arg3, %5) : (tensor<40x4xf8E4M3FN>, tensor<1x1x32x4x4xf8E4M3FN>) -> tensor<1x1x32x4x4xf8E4M3FN>
    %9 = "nvfp4.matmul"(%7, %8, %7, %8, %6) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0, 0>}> : (tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>, tensor<40x32xi8>, tensor<1x1x32x4x4xf8E4M3FN>, tensor<40x40xf16>) -> tensor<40x40xf16>
    "func.return"(%9) : (tensor<40x40xf16>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<40x32xi8>, tensor<40x4xf8E4M3FN>) -> (tensor<40x64xf4E2M1FN>, tensor<40x64xbf16>), sym_name = "expand"}> ({
  ^bb0(%arg0: tensor<40x32xi8>, %arg1: tensor<40x4xf8E4M3FN>):
    %0 = "tensor.empty"() : () -> tensor<40x64xf4E2M1FN>
    %1 = "tensor.empty"() : () -> tensor<40x64xbf16>
    %2 = "nvfp4.unpack"(%arg0, %0) : (tensor<40x32xi8>, tensor<40x64xf4E2M1FN>) -> tensor<40x64xf4E2M1FN>
    %3 = "nvfp4.dequantize"(%arg0, %arg1, %1) : (tensor<40x32xi8>, tensor<40x4xf8E4M3FN>, tensor<40x64xbf16>) -> tensor<40x64xbf16>
    "func.return"(%2, %3) : (tensor<40x64xf4E2M1FN>, tensor<40x64xbf16>) -> ()
  }) : () -> ()
}) : () -> ()
