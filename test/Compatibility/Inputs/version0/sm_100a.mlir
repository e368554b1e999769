#schedule = #nvfp4.schedule<target = "sm_100a", tile = [256, 128, 256], stages = 3, cta_group = 2, cluster = [1, 2], split_k = 1, swap = false, accumulators = 2, tmem_columns = 512, mma_k = 64, reuse_lhs = false, interleave_scales = true, epilogue_columns = 32, raster = n, raster_band = 2, sort_groups = false, ctas = 8, lhs_cache = evict_first, rhs_cache = evict_last, prefetch = true, late_alloc = true, dependent_launch = true>
#schedule1 = #nvfp4.schedule<target = "sm_100a", tile = [128, 64, 256], stages = 5, cta_group = 1, cluster = [1, 1], split_k = 1, swap = false, accumulators = 1, tmem_columns = 256, mma_k = 64, reuse_lhs = true, interleave_scales = true, epilogue_columns = 32, raster = m, raster_band = 0, sort_groups = false, ctas = 0, lhs_cache = evict_last, rhs_cache = evict_first, prefetch = true, late_alloc = true, dependent_launch = true>
#schedule2 = #nvfp4.schedule<target = "sm_100a", tile = [128, 64, 256], stages = 7, cta_group = 1, cluster = [1, 1], split_k = 2, swap = true, accumulators = 2, tmem_columns = 256, mma_k = 64, reuse_lhs = false, interleave_scales = true, epilogue_columns = 16, raster = n, raster_band = 0, sort_groups = true, ctas = 0, lhs_cache = evict_last, rhs_cache = evict_first, prefetch = false, late_alloc = true, dependent_launch = true>
module {
  func.func @matmul(%arg0: memref<2x?x48xi8>, %arg1: memref<2x?x2x32x4x4xf8E4M3FN>, %arg2: memref<2x48x48xi8>, %arg3: memref<2x1x2x32x4x4xf8E4M3FN>, %arg4: memref<2x?x48xbf16, strided<[?, ?, 1]>>) {
    nvfp4.matmul lhs(%arg0, %arg1 : memref<2x?x48xi8>, memref<2x?x2x32x4x4xf8E4M3FN>) rhs(%arg2, %arg3 : memref<2x48x48xi8>, memref<2x1x2x32x4x4xf8E4M3FN>) outs(%arg4 : memref<2x?x48xbf16, strided<[?, ?, 1]>>) {schedule = #schedule}
    return
  }
  func.func @gated(%arg0: memref<20x48xi8>, %arg1: memref<1x2x32x4x4xf8E4M3FN>, %arg2: memref<48x48xi8>, %arg3: memref<1x2x32x4x4xf8E4M3FN>, %arg4: memref<48x48xi8>, %arg5: memref<1x2x32x4x4xf8E4M3FN>, %arg6: memref<20x48xf32>) {
    nvfp4.gated_matmul lhs(%arg0, %arg1 : memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>) gate(%arg2, %arg3 : memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>) up(%arg4, %arg5 : memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>) outs(%arg6 : memref<20x48xf32>) {schedule = #schedule1}
    return
  }
  func.func @grouped(%arg0: memref<20x48xi8>, %arg1: memref<1x2x32x4x4xf8E4M3FN>, %arg2: memref<48x48xi8>, %arg3: memref<1x2x32x4x4xf8E4M3FN>, %arg4: memref<20x48xf16>, %arg5: memref<48x20xf16>) {
    nvfp4.grouped_matmul lhs(%arg0, %arg1, %arg2, %arg3 : memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>) rhs(%arg2, %arg3, %arg0, %arg1 : memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>) outs(%arg4, %arg5 : memref<20x48xf16>, memref<48x20xf16>) {schedule = #schedule2}
    return
  }
}
