#schedule = #nvfp4.schedule<target = "sm_90a", tile = [128, 32, 128], stages = 3, cluster = [2, 1], split_k = 1, swap = true, mma_k = 16, raster = n, raster_band = 2, sort_groups = false, ctas = 8, lhs_cache = evict_first, rhs_cache = evict_last, prefetch = true, dependent_launch = true>
#schedule1 = #nvfp4.schedule<target = "sm_90a", tile = [256, 64, 256], stages = 2, cluster = [1, 1], split_k = 1, swap = true, mma_k = 16, raster = m, raster_band = 0, sort_groups = false, ctas = 0, lhs_cache = evict_last, rhs_cache = evict_first, prefetch = true, dependent_launch = true>
#schedule2 = #nvfp4.schedule<target = "sm_90a", tile = [128, 16, 256], stages = 8, cluster = [1, 1], split_k = 2, swap = true, mma_k = 16, raster = n, raster_band = 0, sort_groups = true, ctas = 0, lhs_cache = normal, rhs_cache = normal, prefetch = false, dependent_launch = true>
#schedule3 = #nvfp4.schedule<target = "sm_90a", tile = [128, 8, 128], stages = 20, cluster = [1, 1], split_k = 1, swap = true, mma_k = 16, raster = n, raster_band = 0, sort_groups = false, ctas = 0, lhs_cache = normal, rhs_cache = normal, prefetch = true, dependent_launch = true>
"builtin.module"() ({
  "func.func"() <{function_type = (memref<2x?x48xi8>, memref<2x?x2x32x4x4xf8E4M3FN>, memref<2x48x48xi8>, memref<2x1x2x32x4x4xf8E4M3FN>, memref<2x?x48xbf16, strided<[?, ?, 1]>>) -> (), sym_name = "matmul"}> ({
  ^bb0(%arg17: memref<2x?x48xi8>, %arg18: memref<2x?x2x32x4x4xf8E4M3FN>, %arg19: memref<2x48x48xi8>, %arg20: memref<2x1x2x32x4x4xf8E4M3FN>, %arg21: memref<2x?x48xbf16, strided<[?, ?, 1]>>):
    "nvfp4.matmul"(%arg17, %arg18, %arg19, %arg20, %arg21) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0, 0>, schedule = #schedule}> : (memref<2x?x48xi8>, memref<2x?x2x32x4x4xf8E4M3FN>, memref<2x48x48xi8>, memref<2x1x2x32x4x4xf8E4M3FN>, memref<2x?x48xbf16, strided<[?, ?, 1]>>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xf32>) -> (), sym_name = "gated"}> ({
  ^bb0(%arg10: memref<20x48xi8>, %arg11: memref<1x2x32x4x4xf8E4M3FN>, %arg12: memref<48x48xi8>, %arg13: memref<1x2x32x4x4xf8E4M3FN>, %arg14: memref<48x48xi8>, %arg15: memref<1x2x32x4x4xf8E4M3FN>, %arg16: memref<20x48xf32>):
    "nvfp4.gated_matmul"(%arg10, %arg11, %arg12, %arg13, %arg14, %arg15, %arg16) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 1, 0, 0>, schedule = #schedule1}> : (memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xf16>, memref<48x20xf16>) -> (), sym_name = "grouped"}> ({
  ^bb0(%arg4: memref<20x48xi8>, %arg5: memref<1x2x32x4x4xf8E4M3FN>, %arg6: memref<48x48xi8>, %arg7: memref<1x2x32x4x4xf8E4M3FN>, %arg8: memref<20x48xf16>, %arg9: memref<48x20xf16>):
    "nvfp4.grouped_matmul"(%arg4, %arg5, %arg6, %arg7, %arg6, %arg7, %arg4, %arg5, %arg8, %arg9) <{operandSegmentSizes = array<i32: 4, 4, 2, 0, 0>, schedule = #schedule2}> : (memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xf16>, memref<48x20xf16>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<20x96xbf16>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xf16>) -> (), sym_name = "wide"}> ({
  ^bb0(%arg0: memref<20x96xbf16>, %arg1: memref<48x48xi8>, %arg2: memref<1x2x32x4x4xf8E4M3FN>, %arg3: memref<20x48xf16>):
    "nvfp4.matmul"(%arg0, %arg1, %arg2, %arg3) <{operandSegmentSizes = array<i32: 1, 0, 1, 1, 1, 0, 0>, schedule = #schedule3}> : (memref<20x96xbf16>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xf16>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
