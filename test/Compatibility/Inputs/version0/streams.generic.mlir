"builtin.module"() ({
  "func.func"() <{function_type = (memref<8x64xf4E2M1FN>, memref<8x4xf8E4M3FN>, memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x64xf32>, memref<8x8xf32>, i64, memref<4096xi8>) -> (), sym_name = "on_a_stream"}> ({
  ^bb0(%arg0: memref<8x64xf4E2M1FN>, %arg1: memref<8x4xf8E4M3FN>, %arg2: memref<8x32xi8>, %arg3: memref<1x1x32x4x4xf8E4M3FN>, %arg4: memref<8x64xf32>, %arg5: memref<8x8xf32>, %arg6: i64, %arg7: memref<4096xi8>):
    "nvfp4.pack"(%arg0, %arg2, %arg6) : (memref<8x64xf4E2M1FN>, memref<8x32xi8>, i64) -> ()
    "nvfp4.unpack"(%arg2, %arg0, %arg6) : (memref<8x32xi8>, memref<8x64xf4E2M1FN>, i64) -> ()
    "nvfp4.block_scales"(%arg1, %arg3, %arg6) : (memref<8x4xf8E4M3FN>, memref<1x1x32x4x4xf8E4M3FN>, i64) -> ()
    "nvfp4.dequantize"(%arg2, %arg3, %arg4, %arg6) : (memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x64xf32>, i64) -> ()
    "nvfp4.matmul"(%arg2, %arg3, %arg2, %arg3, %arg5, %arg6, %arg7) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 1>}> : (memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x8xf32>, i64, memref<4096xi8>) -> ()
    "nvfp4.gated_matmul"(%arg2, %arg3, %arg2, %arg3, %arg2, %arg3, %arg5, %arg6, %arg7) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 1, 1, 1>}> : (memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x8xf32>, i64, memref<4096xi8>) -> ()
    "nvfp4.grouped_matmul"(%arg2, %arg3, %arg2, %arg3, %arg5, %arg7) <{operandSegmentSizes = array<i32: 2, 2, 1, 0, 1>}> : (memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<8x8xf32>, memref<4096xi8>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
