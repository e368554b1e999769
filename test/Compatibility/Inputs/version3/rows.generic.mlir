"builtin.module"() ({
  "func.func"() <{function_type = (memref<?x32xi8>, memref<?x1x32x4x4xf8E4M3FN>, memref<3x48x32xi8>, memref<3x1x1x32x4x4xf8E4M3FN>, memref<4xi32>, memref<?x48xf32>) -> (), sym_name = "other_rows"}> ({
  ^bb0(%arg8: memref<?x32xi8>, %arg9: memref<?x1x32x4x4xf8E4M3FN>, %arg10: memref<3x48x32xi8>, %arg11: memref<3x1x1x32x4x4xf8E4M3FN>, %arg12: memref<4xi32>, %arg13: memref<?x48xf32>):
    "nvfp4.ragged_matmul"(%arg8, %arg9, %arg10, %arg11, %arg12, %arg13) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0>, zero_other_rows}> : (memref<?x32xi8>, memref<?x1x32x4x4xf8E4M3FN>, memref<3x48x32xi8>, memref<3x1x1x32x4x4xf8E4M3FN>, memref<4xi32>, memref<?x48xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<?x64xbf16>, memref<?xf32>, memref<?x32xi8>, memref<?x1x32x4x4xf8E4M3FN>) -> (), sym_name = "quantize_rows"}> ({
  ^bb0(%arg4: memref<?x64xbf16>, %arg5: memref<?xf32>, %arg6: memref<?x32xi8>, %arg7: memref<?x1x32x4x4xf8E4M3FN>):
    "nvfp4.quantize"(%arg4, %arg6, %arg7, %arg5) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 0, 0>}> : (memref<?x64xbf16>, memref<?x32xi8>, memref<?x1x32x4x4xf8E4M3FN>, memref<?xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<?x32xi8>, memref<?x1x32x4x4xf8E4M3FN>, memref<?xf32>, memref<?x64xf32>) -> (), sym_name = "dequantize_rows"}> ({
  ^bb0(%arg0: memref<?x32xi8>, %arg1: memref<?x1x32x4x4xf8E4M3FN>, %arg2: memref<?xf32>, %arg3: memref<?x64xf32>):
    "nvfp4.dequantize"(%arg0, %arg1, %arg2, %arg3) <{operandSegmentSizes = array<i32: 1, 1, 0, 1, 1, 0>}> : (memref<?x32xi8>, memref<?x1x32x4x4xf8E4M3FN>, memref<?xf32>, memref<?x64xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

