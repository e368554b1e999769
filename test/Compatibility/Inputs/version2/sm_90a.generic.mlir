#schedule = #nvfp4.schedule<target = "sm_90a", tile = [64, 24, 128], stages = 8, cluster = [1, 1], split_k = 1, stream_k = true, swap = true, mma_k = 16, widen_in_kernel = false, column_step = 0, ctas_per_sm = 1, raster = m, raster_band = 0, sort_groups = false, ctas = 5, lhs_cache = evict_last, rhs_cache = evict_first, prefetch = true, dependent_launch = true>
#schedule1 = #nvfp4.schedule<target = "sm_90a", tile = [128, 56, 128], stages = 8, cluster = [1, 1], split_k = 1, stream_k = true, swap = true, mma_k = 16, widen_in_kernel = false, column_step = 16, ctas_per_sm = 1, raster = m, raster_band = 0, sort_groups = true, ctas = 3, lhs_cache = evict_last, rhs_cache = evict_first, prefetch = true, dependent_launch = true>
"builtin.module"() ({
  "func.func"() <{function_type = (memref<20x272xi8>, memref<1x9x32x4x4xf8E4M3FN>, memref<200x272xi8>, memref<2x9x32x4x4xf8E4M3FN>, memref<200x272xi8>, memref<2x9x32x4x4xf8E4M3FN>, memref<20x200xf16>) -> (), sym_name = "gated"}> ({
  ^bb0(%arg10: memref<20x272xi8>, %arg11: memref<1x9x32x4x4xf8E4M3FN>, %arg12: memref<200x272xi8>, %arg13: memref<2x9x32x4x4xf8E4M3FN>, %arg14: memref<200x272xi8>, %arg15: memref<2x9x32x4x4xf8E4M3FN>, %arg16: memref<20x200xf16>):
    "nvfp4.gated_matmul"(%arg10, %arg11, %arg12, %arg13, %arg14, %arg15, %arg16) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0>, schedule = #schedule}> : (memref<20x272xi8>, memref<1x9x32x4x4xf8E4M3FN>, memref<200x272xi8>, memref<2x9x32x4x4xf8E4M3FN>, memref<200x272xi8>, memref<2x9x32x4x4xf8E4M3FN>, memref<20x200xf16>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<50x144xi8>, memref<1x5x32x4x4xf8E4M3FN>, memref<200x144xi8>, memref<2x5x32x4x4xf8E4M3FN>, memref<50x200xf16>, memref<9x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<72x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<9x72xf16>) -> (), sym_name = "grouped"}> ({
  ^bb0(%arg0: memref<50x144xi8>, %arg1: memref<1x5x32x4x4xf8E4M3FN>, %arg2: memref<200x144xi8>, %arg3: memref<2x5x32x4x4xf8E4M3FN>, %arg4: memref<50x200xf16>, %arg5: memref<9x48xi8>, %arg6: memref<1x2x32x4x4xf8E4M3FN>, %arg7: memref<72x48xi8>, %arg8: memref<1x2x32x4x4xf8E4M3FN>, %arg9: memref<9x72xf16>):
    "nvfp4.grouped_matmul"(%arg0, %arg1, %arg5, %arg6, %arg2, %arg3, %arg7, %arg8, %arg4, %arg9) <{operandSegmentSizes = array<i32: 4, 4, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0>, schedule = #schedule1}> : (memref<50x144xi8>, memref<1x5x32x4x4xf8E4M3FN>, memref<9x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<200x144xi8>, memref<2x5x32x4x4xf8E4M3FN>, memref<72x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<50x200xf16>, memref<9x72xf16>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

