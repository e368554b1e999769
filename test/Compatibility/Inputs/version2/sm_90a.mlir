#schedule = #nvfp4.schedule<target = "sm_90a", tile = [64, 24, 128], stages = 8, cluster = [1, 1], split_k = 1, stream_k = true, swap = true, mma_k = 16, widen_in_kernel = false, column_step = 0, ctas_per_sm = 1, raster = m, raster_band = 0, sort_groups = false, ctas = 5, lhs_cache = evict_last, rhs_cache = evict_first, prefetch = true, dependent_launch = true>
#schedule1 = #nvfp4.schedule<target = "sm_90a", tile = [128, 56, 128], stages = 8, cluster = [1, 1], split_k = 1, stream_k = true, swap = true, mma_k = 16, widen_in_kernel = false, column_step = 16, ctas_per_sm = 1, raster = m, raster_band = 0, sort_groups = true, ctas = 3, lhs_cache = evict_last, rhs_cache = evict_first, prefetch = true, dependent_launch = true>
module {
  func.func @gated(%arg0: memref<20x272xi8>, %arg1: memref<1x9x32x4x4xf8E4M3FN>, %arg2: memref<200x272xi8>, %arg3: memref<2x9x32x4x4xf8E4M3FN>, %arg4: memref<200x272xi8>, %arg5: memref<2x9x32x4x4xf8E4M3FN>, %arg6: memref<20x200xf16>) {
    nvfp4.gated_matmul lhs(%arg0, %arg1 : memref<20x272xi8>, memref<1x9x32x4x4xf8E4M3FN>) gate(%arg2, %arg3 : memref<200x272xi8>, memref<2x9x32x4x4xf8E4M3FN>) up(%arg4, %arg5 : memref<200x272xi8>, memref<2x9x32x4x4xf8E4M3FN>) outs(%arg6 : memref<20x200xf16>) {schedule = #schedule}
    return
  }
  func.func @grouped(%arg0: memref<50x144xi8>, %arg1: memref<1x5x32x4x4xf8E4M3FN>, %arg2: memref<200x144xi8>, %arg3: memref<2x5x32x4x4xf8E4M3FN>, %arg4: memref<50x200xf16>, %arg5: memref<9x48xi8>, %arg6: memref<1x2x32x4x4xf8E4M3FN>, %arg7: memref<72x48xi8>, %arg8: memref<1x2x32x4x4xf8E4M3FN>, %arg9: memref<9x72xf16>) {
    nvfp4.grouped_matmul lhs(%arg0, %arg1, %arg5, %arg6 : memref<50x144xi8>, memref<1x5x32x4x4xf8E4M3FN>, memref<9x48xi8>, memref<1x2x32x4x4xf8E4M3FN>) rhs(%arg2, %arg3, %arg7, %arg8 : memref<200x144xi8>, memref<2x5x32x4x4xf8E4M3FN>, memref<72x48xi8>, memref<1x2x32x4x4xf8E4M3FN>) outs(%arg4, %arg9 : memref<50x200xf16>, memref<9x72xf16>) {schedule = #schedule1}
    return
  }
}

