"builtin.module"() ({
  "func.func"() <{function_type = (memref<8x64xf4E2M1FN>, memref<8x4xf8E4M3FN>, memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x64xf32>, memref<8x8xf32>, i64, memref<4096xi8>) -> (), sym_name = "on_a_stream"}> ({
  ^bb0(%arg9: memref<8x64xf4E2M1FN>, %arg10: memref<8x4xf8E4M3FN>, %arg11: memref<8x32xi8>, %arg12: memref<1x1x32x4x4xf8E4M3FN>, %arg13: memref<8x64xf32>, %arg14: memref<8x8xf32>, %arg15: i64, %arg16: memref<4096xi8>):
    "nvfp4.pack"(%arg9, %arg11, %arg15) : (memref<8x64xf4E2M1FN>, memref<8x32xi8>, i64) -> ()
    "nvfp4.unpack"(%arg11, %arg9, %arg15) : (memref<8x32xi8>, memref<8x64xf4E2M1FN>, i64) -> ()
    "nvfp4.block_scales"(%arg10, %arg12, %arg15) : (memref<8x4xf8E4M3FN>, memref<1x1x32x4x4xf8E4M3FN>, i64) -> ()
    "nvfp4.dequantize"(%arg11, %arg12, %arg13, %arg15) <{operandSegmentSizes = array<i32: 1, 1, 0, 0, 1, 1>}> : (memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x64xf32>, i64) -> ()
    "nvfp4.matmul"(%arg11, %arg12, %arg11, %arg12, %arg14, %arg15, %arg16) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0>}> : (memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x8xf32>, i64, memref<4096xi8>) -> ()
    "nvfp4.gated_matmul"(%arg11, %arg12, %arg11, %arg12, %arg11, %arg12, %arg14, %arg15, %arg16) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0>}> : (memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x8xf32>, i64, memref<4096xi8>) -> ()
    "nvfp4.grouped_matmul"(%arg11, %arg12, %arg11, %arg12, %arg14, %arg16) <{operandSegmentSizes = array<i32: 2, 2, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0>}> : (memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x8xf32>, memref<4096xi8>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<8x64xf32>, memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<2x8x32xi8>, memref<2x1x1x32x4x4xf8E4M3FN>, memref<3xi32>, memref<8x8xf32>, i64, memref<65536xi8>) -> (), sym_name = "experts"}> ({
  ^bb0(%arg0: memref<8x64xf32>, %arg1: memref<8x32xi8>, %arg2: memref<1x1x32x4x4xf8E4M3FN>, %arg3: memref<2x8x32xi8>, %arg4: memref<2x1x1x32x4x4xf8E4M3FN>, %arg5: memref<3xi32>, %arg6: memref<8x8xf32>, %arg7: i64, %arg8: memref<65536xi8>):
    "nvfp4.quantize"(%arg0, %arg1, %arg2, %arg7) <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 1>}> : (memref<8x64xf32>, memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, i64) -> ()
    "nvfp4.ragged_matmul"(%arg1, %arg2, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0>}> : (memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<2x8x32xi8>, memref<2x1x1x32x4x4xf8E4M3FN>, memref<3xi32>, memref<8x8xf32>, i64, memref<65536xi8>) -> ()
    "nvfp4.ragged_gated_matmul"(%arg1, %arg2, %arg3, %arg4, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0>}> : (memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<2x8x32xi8>, memref<2x1x1x32x4x4xf8E4M3FN>, memref<2x8x32xi8>, memref<2x1x1x32x4x4xf8E4M3FN>, memref<3xi32>, memref<8x8xf32>, i64, memref<65536xi8>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

