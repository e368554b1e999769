#map = affine_map<(d0, d1, d2) -> ()>
#map1 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d1)>
#map3 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map4 = affine_map<(d0, d1, d2) -> (d1, d2)>
#schedule = #nvfp4.schedule<target = "sm_90a", tile = [128, 32, 128], stages = 3, cluster = [2, 1], split_k = 1, stream_k = false, swap = true, mma_k = 16, widen_in_kernel = false, column_step = 0, ctas_per_sm = 1, raster = n, raster_band = 2, sort_groups = false, ctas = 8, lhs_cache = evict_first, rhs_cache = evict_last, prefetch = true, dependent_launch = true>
#schedule1 = #nvfp4.schedule<target = "sm_90a", tile = [128, 32, 128], stages = 8, cluster = [1, 1], split_k = 1, stream_k = false, swap = true, mma_k = 16, widen_in_kernel = true, column_step = 0, ctas_per_sm = 1, raster = m, raster_band = 0, sort_groups = false, ctas = 0, lhs_cache = evict_last, rhs_cache = evict_first, prefetch = true, dependent_launch = true>
#schedule2 = #nvfp4.schedule<target = "sm_90a", tile = [128, 16, 256], stages = 8, cluster = [1, 1], split_k = 2, stream_k = false, swap = true, mma_k = 16, widen_in_kernel = false, column_step = 0, ctas_per_sm = 1, raster = n, raster_band = 0, sort_groups = true, ctas = 0, lhs_cache = normal, rhs_cache = normal, prefetch = false, dependent_launch = true>
#schedule3 = #nvfp4.schedule<target = "sm_90a", tile = [128, 32, 128], stages = 13, cluster = [1, 1], split_k = 1, stream_k = false, swap = true, mma_k = 16, widen_in_kernel = false, column_step = 16, ctas_per_sm = 1, raster = n, raster_band = 0, sort_groups = false, ctas = 0, lhs_cache = normal, rhs_cache = evict_first, prefetch = true, dependent_launch = true>
#schedule4 = #nvfp4.schedule<target = "sm_90a", tile = [128, 32, 128], stages = 8, cluster = [1, 1], split_k = 1, stream_k = false, swap = true, mma_k = 16, widen_in_kernel = false, column_step = 16, ctas_per_sm = 1, raster = n, raster_band = 0, sort_groups = false, ctas = 0, lhs_cache = normal, rhs_cache = evict_first, prefetch = true, dependent_launch = true>
#schedule5 = #nvfp4.schedule<target = "sm_90a", tile = [128, 8, 128], stages = 10, cluster = [1, 1], split_k = 1, stream_k = false, swap = true, mma_k = 16, widen_in_kernel = false, column_step = 0, ctas_per_sm = 2, raster = n, raster_band = 0, sort_groups = false, ctas = 0, lhs_cache = normal, rhs_cache = normal, prefetch = true, dependent_launch = true>
"builtin.module"() ({
  "func.func"() <{function_type = (memref<2x?x48xi8>, memref<2x?x2x32x4x4xf8E4M3FN>, memref<2x48x48xi8>, memref<2x1x2x32x4x4xf8E4M3FN>, memref<2x?x48xbf16, strided<[?, ?, 1]>>, memref<f32>, memref<f32>, memref<2xf32>, memref<f32>, memref<f32>, memref<2x48xbf16>, memref<?xf16>) -> (), sym_name = "matmul"}> ({
  ^bb0(%arg55: memref<2x?x48xi8>, %arg56: memref<2x?x2x32x4x4xf8E4M3FN>, %arg57: memref<2x48x48xi8>, %arg58: memref<2x1x2x32x4x4xf8E4M3FN>, %arg59: memref<2x?x48xbf16, strided<[?, ?, 1]>>, %arg60: memref<f32>, %arg61: memref<f32>, %arg62: memref<2xf32>, %arg63: memref<f32>, %arg64: memref<f32>, %arg65: memref<2x48xbf16>, %arg66: memref<?xf16>):
    "nvfp4.matmul"(%arg55, %arg56, %arg57, %arg58, %arg59, %arg60, %arg61, %arg62, %arg63, %arg64, %arg65, %arg66) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0, 0, 1, 1, 1, 1, 0, 0, 3>, schedule = #schedule, side_maps = [#map, #map1, #map2]}> ({
    ^bb0(%arg67: f32, %arg68: f32, %arg69: bf16, %arg70: f16):
      %5 = "arith.extf"(%arg69) : (bf16) -> f32
      %6 = "arith.extf"(%arg70) : (f16) -> f32
      %7 = "math.fma"(%arg67, %arg68, %5) <{fastmath = #arith.fastmath<none>}> : (f32, f32, f32) -> f32
      %8 = "arith.subf"(%7, %6) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "nvfp4.yield"(%8) : (f32) -> ()
    }) : (memref<2x?x48xi8>, memref<2x?x2x32x4x4xf8E4M3FN>, memref<2x48x48xi8>, memref<2x1x2x32x4x4xf8E4M3FN>, memref<2x?x48xbf16, strided<[?, ?, 1]>>, memref<f32>, memref<f32>, memref<2xf32>, memref<f32>, memref<f32>, memref<2x48xbf16>, memref<?xf16>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<20x40xi8>, memref<20x5xf8E4M3FN>, memref<48x40xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x40xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x24xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<f32>, memref<f32>, memref<f32>) -> (), sym_name = "gated"}> ({
  ^bb0(%arg44: memref<20x40xi8>, %arg45: memref<20x5xf8E4M3FN>, %arg46: memref<48x40xi8>, %arg47: memref<1x2x32x4x4xf8E4M3FN>, %arg48: memref<48x40xi8>, %arg49: memref<1x2x32x4x4xf8E4M3FN>, %arg50: memref<20x24xi8>, %arg51: memref<1x1x32x4x4xf8E4M3FN>, %arg52: memref<f32>, %arg53: memref<f32>, %arg54: memref<f32>):
    "nvfp4.gated_matmul"(%arg44, %arg45, %arg46, %arg47, %arg48, %arg49, %arg50, %arg51, %arg52, %arg53, %arg54) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 2, 0, 0, 0, 0, 1, 0, 0, 1, 1, 0, 0>, schedule = #schedule1}> : (memref<20x40xi8>, memref<20x5xf8E4M3FN>, memref<48x40xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x40xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x24xi8>, memref<1x1x32x4x4xf8E4M3FN>, memref<f32>, memref<f32>, memref<f32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xf16>, memref<48x20xf16>, memref<f32>, memref<f32>, memref<48x20xf32>, memref<20x48xf32>) -> (), sym_name = "grouped"}> ({
  ^bb0(%arg32: memref<20x48xi8>, %arg33: memref<1x2x32x4x4xf8E4M3FN>, %arg34: memref<48x48xi8>, %arg35: memref<1x2x32x4x4xf8E4M3FN>, %arg36: memref<20x48xf16>, %arg37: memref<48x20xf16>, %arg38: memref<f32>, %arg39: memref<f32>, %arg40: memref<48x20xf32>, %arg41: memref<20x48xf32>):
    "nvfp4.grouped_matmul"(%arg32, %arg33, %arg34, %arg35, %arg34, %arg35, %arg32, %arg33, %arg36, %arg37, %arg38, %arg39, %arg40, %arg41) <{operandSegmentSizes = array<i32: 4, 4, 2, 0, 0, 2, 0, 0, 0, 0, 0, 2>, schedule = #schedule2, side_maps = [#map3, #map3]}> ({
    ^bb0(%arg42: f32, %arg43: f32):
      %4 = "arith.maximumf"(%arg42, %arg43) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "nvfp4.yield"(%4) : (f32) -> ()
    }) : (memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xf16>, memref<48x20xf16>, memref<f32>, memref<f32>, memref<48x20xf32>, memref<20x48xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<20x48xi8>, memref<3x2x32x4x4xf8E4M3FN>, memref<3x48x48xi8>, memref<3x1x2x32x4x4xf8E4M3FN>, memref<3xf32>, memref<4xi32>, memref<3xi32>, memref<20x48xf16>, memref<3x48xf32>, memref<20x48xf16>) -> (), sym_name = "ragged"}> ({
  ^bb0(%arg19: memref<20x48xi8>, %arg20: memref<3x2x32x4x4xf8E4M3FN>, %arg21: memref<3x48x48xi8>, %arg22: memref<3x1x2x32x4x4xf8E4M3FN>, %arg23: memref<3xf32>, %arg24: memref<4xi32>, %arg25: memref<3xi32>, %arg26: memref<20x48xf16>, %arg27: memref<3x48xf32>, %arg28: memref<20x48xf16>):
    "nvfp4.ragged_matmul"(%arg19, %arg20, %arg21, %arg22, %arg24, %arg25, %arg26, %arg23, %arg27, %arg28) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 1, 0, 0, 0, 2>, schedule = #schedule3, side_maps = [#map1, #map4]}> ({
    ^bb0(%arg29: f32, %arg30: f32, %arg31: f16):
      %1 = "arith.extf"(%arg31) : (f16) -> f32
      %2 = "arith.addf"(%arg29, %arg30) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %3 = "arith.addf"(%1, %2) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "nvfp4.yield"(%3) : (f32) -> ()
    }) : (memref<20x48xi8>, memref<3x2x32x4x4xf8E4M3FN>, memref<3x48x48xi8>, memref<3x1x2x32x4x4xf8E4M3FN>, memref<4xi32>, memref<3xi32>, memref<20x48xf16>, memref<3xf32>, memref<3x48xf32>, memref<20x48xf16>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<3x48x48xi8>, memref<3x1x2x32x4x4xf8E4M3FN>, memref<3x48x48xi8>, memref<3x1x2x32x4x4xf8E4M3FN>, memref<4xi32>, memref<20x24xi8>, memref<20x3xf8E4M3FN>, memref<3xf32>, memref<3xf32>, memref<f32>) -> (), sym_name = "ragged_gated"}> ({
  ^bb0(%arg5: memref<20x48xi8>, %arg6: memref<1x2x32x4x4xf8E4M3FN>, %arg7: memref<3x48x48xi8>, %arg8: memref<3x1x2x32x4x4xf8E4M3FN>, %arg9: memref<3x48x48xi8>, %arg10: memref<3x1x2x32x4x4xf8E4M3FN>, %arg11: memref<4xi32>, %arg12: memref<20x24xi8>, %arg13: memref<20x3xf8E4M3FN>, %arg14: memref<3xf32>, %arg15: memref<3xf32>, %arg16: memref<f32>):
    "nvfp4.ragged_gated_matmul"(%arg5, %arg6, %arg7, %arg8, %arg9, %arg10, %arg11, %arg12, %arg13, %arg14, %arg15, %arg16) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 1, 0, 2, 0, 0, 0, 0, 0, 1, 1, 0, 0, 1, 0>, schedule = #schedule4}> ({
    ^bb0(%arg17: f32, %arg18: f32):
      %0 = "arith.subf"(%arg17, %arg18) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "nvfp4.yield"(%0) : (f32) -> ()
    }) : (memref<20x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<3x48x48xi8>, memref<3x1x2x32x4x4xf8E4M3FN>, memref<3x48x48xi8>, memref<3x1x2x32x4x4xf8E4M3FN>, memref<4xi32>, memref<20x24xi8>, memref<20x3xf8E4M3FN>, memref<3xf32>, memref<3xf32>, memref<f32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<20x96xbf16>, memref<f32>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xf16>) -> (), sym_name = "wide"}> ({
  ^bb0(%arg0: memref<20x96xbf16>, %arg1: memref<f32>, %arg2: memref<48x48xi8>, %arg3: memref<1x2x32x4x4xf8E4M3FN>, %arg4: memref<20x48xf16>):
    "nvfp4.matmul"(%arg0, %arg2, %arg3, %arg4, %arg1) <{operandSegmentSizes = array<i32: 1, 0, 1, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0>, schedule = #schedule5}> : (memref<20x96xbf16>, memref<48x48xi8>, memref<1x2x32x4x4xf8E4M3FN>, memref<20x48xf16>, memref<f32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

