#schedule = #nvfp4.schedule<target = "sm_103a", tile = [256, 128, 256], stages = 3, cta_group = 2, cluster = [1, 2], split_k = 1, swap = false, accumulators = 2, tmem_columns = 512, mma_k = 64, reuse_lhs = false, interleave_scales = true, epilogue_columns = 32, raster = n, raster_band = 2, sort_groups = false, ctas = 8, lhs_cache = evict_first, rhs_cache = evict_last, prefetch = true, late_alloc = true, dependent_launch = true>
#schedule1 = #nvfp4.schedule<target = "sm_103a", tile = [128, 64, 256], stages = 5, cta_group = 1, cluster = [1, 1], split_k = 1, swap = false, accumulators = 1, tmem_columns = 256, mma_k = 64, reuse_lhs = true, interleave_scales = true, epilogue_columns = 32, raster = m, raster_band = 0, sort_groups = false, ctas = 0, lhs_cache = evict_last, rhs_cache = evict_first, prefetch = true, late_alloc = true, dependent_launch = true>
#schedule2 = #nvfp4.schedule<target = "sm_103a", tile = [128, 64, 256], stages = 7, cta_group = 1, cluster = [1, 1], split_k = 2, swap = true, accumulators = 2, tmem_columns = 256, mma_k = 64, reuse_lhs = false, interleave_scales = true, epilogue_columns = 16, raster = n, raster_band = 0, sort_groups = true, ctas = 0, lhs_cache = evict_last, rhs_cache = evict_first, prefetch = false, late_alloc = true, dependent_launch = true>
#schedule3 = #nvfp4.schedule<target = "sm_103a", tile = [128, 64, 256], stages = 8, cta_group = 1, cluster = [1, 1], split_k = 1, swap = true, accumulators = 2, tmem_columns = 256, mma_k = 64, reuse_lhs = false, interleave_scales = true, epilogue_columns = 32, raster = n, raster_band = 0, sort_groups = false, ctas = 0, lhs_cache = normal, rhs_cache = evict_first, prefetch = true, late_alloc = true, dependent_launch = true>
#schedule4 = #nvfp4.schedule<target = "sm_103a", tile = [128, 64, 256], stages = 4, cta_group = 1, cluster = [1, 1], split_k = 1, swap = true, accumulators = 2, tmem_columns = 512, mma_k = 64, reuse_lhs = false, interleave_scales = true, epilogue_columns = 32, raster = n, raster_band = 0, sort_groups = false, ctas = 0, lhs_cache = normal, rhs_cache = evict_first, prefetch = true, late_alloc = true, dependent_launch = true>
module {
  func.func @matmul(%arg0: memref<2x?x48xi8>, %arg1: memref<2x?x2x32x4x4xf8E4M3FN>, %arg2: memref<2x48x48xi8>, %arg3: memref<2x1x2x32x4x4xf8E4M3FN>, %arg4: memref<2x?x48xbf16, strided<[?, ?, 1]>>, %arg5: memref<f32>, %arg6: memref<f32>, %arg7: memref<2xf32>, %arg8: memref<f32>, %arg9: memref<f32>, %arg10: memref<2x48xbf16>, %arg11: memref<?xf16>) {
    nvfp4.matmul lhs(%arg0, %arg1 : memref<2x?x48xi8>, memref<2x?x2x32x4x4xf8E4M3FN>) multiplier(%arg5 : memref<f32>) divisor(%arg6 : memref<f32>) rhs(%arg2, %arg3 : memref<2x48x48xi8>, memref<2x1x2x32x4x4xf8E4M3FN>) multiplier(%arg7 : memref<2xf32>) divisor(%arg8 : memref<f32>) outs(%arg4 : memref<2x?x48xbf16, strided<[?, ?, 1]>>) epilogue ins(%arg9[], %arg10[b, n], %arg11[m] : memref<f32>, memref<2x48xbf16>, memref<?xf16>) {
    ^bb0(%arg12: f32, %arg13: f32, %arg14: bf16, %arg15: f16):
      %0 = arith.extf %arg14 : bf16 to f32
      %1 = arith.extf %arg15 : f16 to f32
      %2 = math.fma %arg12, %arg13, %0 : f32
      %3 = arith.subf %2, %1 : f32
      nvfp4.yield %3 : f32
    } {schedule = #schedule}
    return
  }
  func.func @gated(%arg0: memref<20x40xi8>, %arg1: memref<20x5xf8E4M3FN>, %arg2: memref<48x40xi8>, %arg3: memref<1x2x32x4x4xf8E4M3FN>, %arg4: memref<48x40xi8>, %arg5: memref<1x2x32x4x4xf8E4M3FN>, %arg6: memref<20x24xi8>, %arg7: memref<1x1x32x4x4xf8E4M3FN>, %arg8: memref<f32>, %arg9: memref<f32>, %arg10: memref<f32>) {
    nvfp4.gated_matmul lhs(%arg0, %arg1 : memref<20x40xi8>, memref<20x5xf8E4M3FN>) gate(%arg2, %arg3 : memref<48x40xi8>, memref<1x2x32x4x4xf8E4M3FN>) multiplier(%arg8 : memref<f32>) up(%arg4, %arg5 : memref<48x40xi8>, memref<1x2x32x4x4xf8E4M3FN>) divisor(%arg9 : memref<f32>) outs(%arg6, %arg7 : memref<20x24xi8>, memref<1x1x32x4x4xf8E4M3FN>) multiplier(%arg10 : memref<f32>) {schedule = #schedule1}
    return
  }
  func.func @grouped(%arg0: memref<20x48xi8>, %arg1: memref<1x2x32x4x4xf8E4M3FN>, %arg2: memref<48x48xi8>, %arg3: memref<1x2x32x4x4xf8E4M3FN>, %arg4: memref<20x48xf16>, %arg5: memref<48x20xf16>, %arg6: memref<f32>, %arg7: memref<f32>, %arg8: memref<48x20xf32>, %arg9: memref<20x48xf32>) {
    nvfp4.grouped_matmul lhs(%arg0, %arg1, %arg2, %arg3 : memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>) multiplier(%arg6, %arg7 : memref<f32>, memref<f32>) rhs(%arg2, %arg3, %arg0, %arg1 : memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>) outs(%arg4, %arg5 : memref<20x48xf16>, memref<48x20xf16>) epilogue ins(%arg8[n, m], %arg9[n, m] : memref<48x20xf32>, memref<20x48xf32>) {
    ^bb0(%arg10: f32, %arg11: f32):
      %0 = arith.maximumf %arg10, %arg11 : f32
      nvfp4.yield %0 : f32
    } {schedule = #schedule2}
    return
  }
  func.func @ragged(%arg0: memref<20x48xi8>, %arg1: memref<3x2x32x4x4xf8E4M3FN>, %arg2: memref<3x48x48xi8>, %arg3: memref<3x1x2x32x4x4xf8E4M3FN>, %arg4: memref<3xf32>, %arg5: memref<4xi32>, %arg6: memref<3xi32>, %arg7: memref<20x48xf16>, %arg8: memref<3x48xf32>, %arg9: memref<20x48xf16>) {
    nvfp4.ragged_matmul lhs(%arg0, %arg1 : memref<20x48xi8>, memref<3x2x32x4x4xf8E4M3FN>) rhs(%arg2, %arg3 : memref<3x48x48xi8>, memref<3x1x2x32x4x4xf8E4M3FN>) multiplier(%arg4 : memref<3xf32>) offsets(%arg5 : memref<4xi32>) scale_offsets(%arg6 : memref<3xi32>) outs(%arg7 : memref<20x48xf16>) epilogue ins(%arg8[e, n], %arg9[m, n] : memref<3x48xf32>, memref<20x48xf16>) {
    ^bb0(%arg10: f32, %arg11: f32, %arg12: f16):
      %0 = arith.extf %arg12 : f16 to f32
      %1 = arith.addf %arg10, %arg11 : f32
      %2 = arith.addf %0, %1 : f32
      nvfp4.yield %2 : f32
    } {schedule = #schedule3}
    return
  }
  func.func @ragged_gated(%arg0: memref<20x48xi8>, %arg1: memref<1x2x32x4x4xf8E4M3FN>, %arg2: memref<3x48x48xi8>, %arg3: memref<3x1x2x32x4x4xf8E4M3FN>, %arg4: memref<3x48x48xi8>, %arg5: memref<3x1x2x32x4x4xf8E4M3FN>, %arg6: memref<4xi32>, %arg7: memref<20x24xi8>, %arg8: memref<20x3xf8E4M3FN>, %arg9: memref<3xf32>, %arg10: memref<3xf32>, %arg11: memref<f32>) {
    nvfp4.ragged_gated_matmul lhs(%arg0, %arg1 : memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>) gate(%arg2, %arg3 : memref<3x48x48xi8>, memref<3x1x2x32x4x4xf8E4M3FN>) divisor(%arg9 : memref<3xf32>) up(%arg4, %arg5 : memref<3x48x48xi8>, memref<3x1x2x32x4x4xf8E4M3FN>) multiplier(%arg10 : memref<3xf32>) offsets(%arg6 : memref<4xi32>) outs(%arg7, %arg8 : memref<20x24xi8>, memref<20x3xf8E4M3FN>) divisor(%arg11 : memref<f32>) epilogue {
    ^bb0(%arg12: f32, %arg13: f32):
      %0 = arith.subf %arg12, %arg13 : f32
      nvfp4.yield %0 : f32
    } {schedule = #schedule4}
    return
  }
}

