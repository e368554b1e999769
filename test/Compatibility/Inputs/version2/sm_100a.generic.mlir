#map = affine_map<(d0, d1, d2) -> ()>
#map1 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d1)>
#map3 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map4 = affine_map<(d0, d1, d2) -> (d1, d2)>
#schedule = #nvfp4.schedule<target = "sm_100a", tile = [256, 128, 256], stages = 3, cta_group = 2, cluster = [1, 2], split_k = 1, swap = false, accumulators = 2, tmem_columns = 512, mma_k = 64, reuse_lhs = false, interleave_scales = true, epilogue_columns = 32, raster = n, raster_band = 2, sort_groups = false, ctas = 8, lhs_cache = evict_first, rhs_cache = evict_last, prefetch = true, late_alloc = true, dependent_launch = true>
#schedule1 = #nvfp4.schedule<target = "sm_100a", tile = [128, 64, 256], stages = 5, cta_group = 1, cluster = [1, 1], split_k = 1, swap = false, accumulators = 1, tmem_columns = 256, mma_k = 64, reuse_lhs = true, interleave_scales = true, epilogue_columns = 32, raster = m, raster_band = 0, sort_groups = false, ctas = 0, lhs_cache = evict_last, rhs_cache = evict_first, prefetch = true, late_alloc = true, dependent_launch = true>
#schedule2 = #nvfp4.schedule<target = "sm_100a", tile = [128, 64, 256], stages = 7, cta_group = 1, cluster = [1, 1], split_k = 2, swap = true, accumulators = 2, tmem_columns = 256, mma_k = 64, reuse_lhs = false, interleave_scales = true, epilogue_columns = 16, raster = n, raster_band = 0, sort_groups = true, ctas = 0, lhs_cache = evict_last, rhs_cache = evict_first, prefetch = false, late_alloc = true, dependent_launch = true>
#schedule3 = #nvfp4.schedule<target = "sm_100a", tile = [128, 64, 256], stages = 8, cta_group = 1, cluster = [1, 1], split_k = 1, swap = true, accumulators = 2, tmem_columns = 256, mma_k = 64, reuse_lhs = false, interleave_scales = true, epilogue_columns = 32, raster = n, raster_band = 0, sort_groups = false, ctas = 0, lhs_cache = normal, rhs_cache = evict_first, prefetch = true, late_alloc = true, dependent_launch = true>
#schedule4 = #nvfp4.schedule<target = "sm_100a", tile = [128, 64, 256], stages = 4, cta_group = 1, cluster = [1, 1], split_k = 1, swap = true, accumulators = 2, tmem_columns = 512, mma_k = 64, reuse_lhs = false, interleave_scales = true, epilogue_columns = 32, raster = n, raster_band = 0, sort_groups = false, ctas = 0, lhs_cache = normal, rhs_cache = evict_first, prefetch = true, late_alloc = true, dependent_launch = true>
"builtin.module"() ({
  "func.func"() <{function_type = (memref<2x?x48xi8>, memref<2x?x2x32x4x4xf8E4M3FN>, memref<2x48x48xi8>, memref<2x1x2x32x4x4xf8E4M3FN>, memref<2x?x48xbf16, strided<[?, ?, 1]>>, memref<f32>, memref<f32>, memref<2xf32>, memref<f32>, memref<f32>, memref<2x48xbf16>, memref<?xf16>) -> (), sym_name = "matmul"}> ({
  ^bb0(%arg50: memref<2x?x48xi8>, %arg51: memref<2x?x2x32x4x4xf8E4M3FN>, %arg52: memref<2x48x48xi8>, %arg53: memref<2x1x2x32x4x4xf8E4M3FN>, %arg54: memref<2x?x48xbf16, strided<[?, ?, 1]>>, %arg55: memref<f32>, %arg56: memref<f32>, %arg57: memref<2xf32>, %arg58: memref<f32>, %arg59: memref<f32>, %arg60: memref<2x48xbf16>, %arg61: memref<?xf16>):
    "nvfp4.matmul"(%arg50, %arg51, %arg52, %arg53, %arg54, %arg55, %arg56, %arg57, %arg58, %arg59, %arg60, %arg61) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0, 0, 1, 1, 1, 1, 0, 0, 3>, schedule = #schedule, side_maps = [#map, #map1, #map2]}> ({
    ^bb0(%arg62: f32, %arg63: f32, %arg64: bf16, %arg65: f16):
      %5 = "arith.extf"(%arg64) : (bf16) -> f32
      %6 = "arith.extf"(%arg65) : (f16) -> f32
      %7 = "math.fma"(%arg62, %arg63, %5) <{fastmath = #arith.fastmath<none>}> : (f32, f32, f32) -> f32
      %8 = "arith.subf"(%7, %6) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "nvfp4.yield"(%8) : (f32) -> ()
    }) : (memref<2x?x48xi8>, memref<2x?x2x32x4x4xf8E4M3FN>, memref<2x48x48xi8>, memref<2x1x2x32x4x4xf8E4M3FN>, memref<2x?x48xbf16, strided<[?, ?, 1]>>, memref<f32>, memref<f32>, memref<2xf32>, memref<f32>, memref<f32>, memref<2x48xbf16>, memref<?xf16>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<20x40xi8>, memref<20x5xf8E4M3FN>, memref<48x40xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x40xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x24xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<f32>, memref<f32>, memref<f32>) -> (), sym_name = "gated"}> ({
  ^bb0(%arg39: memref<20x40xi8>, %arg40: memref<20x5xf8E4M3FN>, %arg41: memref<48x40xi8>, %arg42: memref<1x2x32x4x4xf8E4M3FN>, %arg43: memref<48x40xi8>, %arg44: memref<1x2x32x4x4xf8E4M3FN>, %arg45: memref<20x24xi8>, %arg46: memref<1x1x32x4x4xf8E4M3FN>, %arg47: memref<f32>, %arg48: memref<f32>, %arg49: memref<f32>):
    "nvfp4.gated_matmul"(%arg39, %arg40, %arg41, %arg42, %arg43, %arg44, %arg45, %arg46, %arg47, %arg48, %arg49) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 2, 0, 0, 0, 0, 1, 0, 0, 1, 1, 0, 0>, schedule = #schedule1}> : (memref<20x40xi8>, memref<20x5xf8E4M3FN>, memref<48x40xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x40xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x24xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<f32>, memref<f32>, memref<f32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xf16>, memref<48x20xf16>, memref<f32>, memref<f32>, memref<48x20xf32>, memref<20x48xf32>) -> (), sym_name = "grouped"}> ({
  ^bb0(%arg27: memref<20x48xi8>, %arg28: memref<1x2x32x4x4xf8E4M3FN>, %arg29: memref<48x48xi8>, %arg30: memref<1x2x32x4x4xf8E4M3FN>, %arg31: memref<20x48xf16>, %arg32: memref<48x20xf16>, %arg33: memref<f32>, %arg34: memref<f32>, %arg35: memref<48x20xf32>, %arg36: memref<20x48xf32>):
    "nvfp4.grouped_matmul"(%arg27, %arg28, %arg29, %arg30, %arg29, %arg30, %arg27, %arg28, %arg31, %arg32, %arg33, %arg34, %arg35, %arg36) <{operandSegmentSizes = array<i32: 4, 4, 2, 0, 0, 2, 0, 0, 0, 0, 0, 2>, schedule = #schedule2, side_maps = [#map3, #map3]}> ({
    ^bb0(%arg37: f32, %arg38: f32):
      %4 = "arith.maximumf"(%arg37, %arg38) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "nvfp4.yield"(%4) : (f32) -> ()
    }) : (memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xf16>, memref<48x20xf16>, memref<f32>, memref<f32>, memref<48x20xf32>, memref<20x48xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<20x48xi8>, memref<3x2x32x4x4xf8E4M3FN>, memref<3x48x48xi8>, memref<3x1x2x32x4x4xf8E4M3FN>, memref<3xf32>, memref<4xi32>, memref<3xi32>, memref<20x48xf16>, memref<3x48xf32>, memref<20x48xf16>) -> (), sym_name = "ragged"}> ({
  ^bb0(%arg14: memref<20x48xi8>, %arg15: memref<3x2x32x4x4xf8E4M3FN>, %arg16: memref<3x48x48xi8>, %arg17: memref<3x1x2x32x4x4xf8E4M3FN>, %arg18: memref<3xf32>, %arg19: memref<4xi32>, %arg20: memref<3xi32>, %arg21: memref<20x48xf16>, %arg22: memref<3x48xf32>, %arg23: memref<20x48xf16>):
    "nvfp4.ragged_matmul"(%arg14, %arg15, %arg16, %arg17, %arg19, %arg20, %arg21, %arg18, %arg22, %arg23) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 1, 0, 0, 0, 2>, schedule = #schedule3, side_maps = [#map1, #map4]}> ({
    ^bb0(%arg24: f32, %arg25: f32, %arg26: f16):
      %1 = "arith.extf"(%arg26) : (f16) -> f32
      %2 = "arith.addf"(%arg24, %arg25) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %3 = "arith.addf"(%1, %2) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "nvfp4.yield"(%3) : (f32) -> ()
    }) : (memref<20x48xi8>, memref<3x2x32x4x4xf8E4M3FN>, memref<3x48x48xi8>, memref<3x1x2x32x4x4xf8E4M3FN>, memref<4xi32>, memref<3xi32>, memref<20x48xf16>, memref<3xf32>, memref<3x48xf32>, memref<20x48xf16>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<3x48x48xi8>, memref<3x1x2x32x4x4xf8E4M3FN>, memref<3x48x48xi8>, memref<3x1x2x32x4x4xf8E4M3FN>, memref<4xi32>, memref<20x24xi8>, memref<20x3xf8E4M3FN>, memref<3xf32>, memref<3xf32>, memref<f32>) -> (), sym_name = "ragged_gated"}> ({
  ^bb0(%arg0: memref<20x48xi8>, %arg1: memref<1x2x32x4x4xf8E4M3FN>, %arg2: memref<3x48x48xi8>, %arg3: memref<3x1x2x32x4x4xf8E4M3FN>, %arg4: memref<3x48x48xi8>, %arg5: memref<3x1x2x32x4x4xf8E4M3FN>, %arg6: memref<4xi32>, %arg7: memref<20x24xi8>, %arg8: memref<20x3xf8E4M3FN>, %arg9: memref<3xf32>, %arg10: memref<3xf32>, %arg11: memref<f32>):
    "nvfp4.ragged_gated_matmul"(%arg0, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8, %arg9, %arg10, %arg11) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 1, 0, 2, 0, 0, 0, 0, 0, 1, 1, 0, 0, 1, 0>, schedule = #schedule4}> ({
    ^bb0(%arg12: f32, %arg13: f32):
      %0 = "arith.subf"(%arg12, %arg13) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "nvfp4.yield"(%0) : (f32) -> ()
    }) : (memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<3x48x48xi8>, memref<3x1x2x32x4x4xf8E4M3FN>, memref<3x48x48xi8>, memref<3x1x2x32x4x4xf8E4M3FN>, memref<4xi32>, memref<20x24xi8>, memref<20x3xf8E4M3FN>, memref<3xf32>, memref<3xf32>, memref<f32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

