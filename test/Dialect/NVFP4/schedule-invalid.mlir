// RUN: nvfp4-opt --split-input-file --verify-diagnostics %s

// expected-error @+1 {{expected 'target', which comes first in a schedule}}
#s = #nvfp4.schedule<stages = 2>

// -----

// expected-error @+1 {{unknown target 'sm_80'; the targets are sm_100a, sm_103a}}
#s = #nvfp4.schedule<target = "sm_80">

// -----

// expected-error @+1 {{unknown schedule field 'stage'; the fields are tile, stages, cta_group}}
#s = #nvfp4.schedule<target = "sm_100a", stage = 2>

// -----

// expected-error @+1 {{'stages' is given twice}}
#s = #nvfp4.schedule<target = "sm_100a", stages = 2, stages = 2>

// -----

// expected-error @+1 {{expected integer value}}
#s = #nvfp4.schedule<target = "sm_100a", stages = many>

// -----

// expected-error @+1 {{integer value too large}}
#s = #nvfp4.schedule<target = "sm_100a", stages = 99999999999999999999>

// -----

// expected-error @+1 {{expected 'true' or 'false'}}
#s = #nvfp4.schedule<target = "sm_100a", swap = 1>

// -----

// expected-error @+1 {{expected 3 integers, but got 2}}
#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 128]>

// -----

// expected-error @+1 {{expected one of [m, n] for output axis, got: k}}
#s = #nvfp4.schedule<target = "sm_100a", raster = k>

// -----

// expected-error @+1 {{expected one of [normal, evict_first, evict_last] for L2 cache policy, got: pinned}}
#s = #nvfp4.schedule<target = "sm_100a", lhs_cache = pinned>

// -----

// expected-error @+1 {{expected mma_k, the depth of one MMA, to be 64, but got 32}}
#s = #nvfp4.schedule<target = "sm_100a", mma_k = 32>

// -----

// expected-error @+1 {{expected the tile's M to be 128 or 256, but got 64}}
#s = #nvfp4.schedule<target = "sm_100a", tile = [64, 128, 256]>

// -----

// expected-error @+1 {{expected the tile's N to be 64, 128, 192 or 256, but got 32}}
#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 32, 256]>

// -----

// expected-error @+1 {{expected the tile's K to be 256 or 512, but got 0}}
#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 128, 0]>

// -----

// expected-error @+1 {{expected stages to be from 1 to 64, but got 0}}
#s = #nvfp4.schedule<target = "sm_100a", stages = 0>

// -----

// expected-error @+1 {{expected cta_group to be 1 or 2, but got 0}}
#s = #nvfp4.schedule<target = "sm_100a", cta_group = 0>

// -----

// expected-error @+1 {{expected the cluster's M to be 1, 2 or 4, but got 3}}
#s = #nvfp4.schedule<target = "sm_100a", cluster = [3, 1]>

// -----

// expected-error @+1 {{expected the cluster's N to be 1, 2 or 4, but got -1}}
#s = #nvfp4.schedule<target = "sm_100a", cluster = [1, -1]>

// -----

// expected-error @+1 {{expected split_k to be 1, 2, 4 or 8, but got 3}}
#s = #nvfp4.schedule<target = "sm_100a", split_k = 3>

// -----

// expected-error @+1 {{expected accumulators to be 1 or 2, but got 3}}
#s = #nvfp4.schedule<target = "sm_100a", accumulators = 3>

// -----

// expected-error @+1 {{expected tmem_columns to be 32, 64, 128, 256 or 512, but got 384}}
#s = #nvfp4.schedule<target = "sm_100a", tmem_columns = 384>

// -----

// expected-error @+1 {{expected epilogue_columns to be 8, 16, 32 or 64, but got 128}}
#s = #nvfp4.schedule<target = "sm_100a", epilogue_columns = 128>

// -----

// expected-error @+1 {{expected raster_band to be from 0 to 1024, but got -1}}
#s = #nvfp4.schedule<target = "sm_100a", raster_band = -1>

// -----

// expected-error @+1 {{expected ctas to be from 0 to 65536, but got 65537}}
#s = #nvfp4.schedule<target = "sm_100a", ctas = 65537>

// -----

// expected-error @+1 {{expected the tile's M to be 256 with cta_group = 2, but got 128}}
#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 64, 256], cta_group = 2>

// -----

// A tile of 256 rows implies a pair.
// expected-error @+1 {{expected at most 8 CTAs in a cluster, but cta_group x cluster x split_k is 16}}
#s = #nvfp4.schedule<target = "sm_100a", tile = [256, 128, 256], cluster = [2, 1], split_k = 4>

// -----

// expected-error @+1 {{expected ctas to be a multiple of the 4 CTAs in a cluster, but got 6}}
#s = #nvfp4.schedule<target = "sm_100a", cluster = [2, 2], ctas = 6>

// -----

#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 128, 256], reuse_lhs = true>
!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
func.func @reuse_in_plain_matmul(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  // expected-error @+1 {{schedule sets reuse_lhs, which needs a gated matmul whose operands are not swapped}}
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%c : memref<?x?xf16>) {schedule = #s}
  return
}

// -----

#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 64, 256], reuse_lhs = true, swap = true>
!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
func.func @reuse_when_swapped(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  // expected-error @+1 {{schedule sets reuse_lhs, which needs a gated matmul whose operands are not swapped}}
  nvfp4.gated_matmul lhs(%a, %s : !values, !scales) gate(%a, %s : !values, !scales)
      up(%a, %s : !values, !scales) outs(%c : memref<?x?xf16>) {schedule = #s}
  return
}

// -----

#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 192, 256], split_k = 4, epilogue_columns = 32>
!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
func.func @chunk_wider_than_share(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  // expected-error @+1 {{expected the schedule's epilogue_columns to divide the 48 columns that each CTA stores, but got 32}}
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%c : memref<?x?xf16>) {schedule = #s}
  return
}

// -----

// Each operand has 4 scale atoms of 4 columns.
#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 128, 256], accumulators = 2, tmem_columns = 256>
!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
func.func @tmem_budget(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  // expected-error @+1 {{schedule needs 288 TMEM columns (accumulators: 2 x 128, scales: 32), but the budget is 256}}
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%c : memref<?x?xf16>) {schedule = #s}
  return
}

// -----

// A stage is 2 x (16384 + 2048) bytes and two barriers.
#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 128, 256], stages = 7>
!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
func.func @seven_stages(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  // expected-error @+1 {{schedule needs 258224 bytes of shared memory (stages: 7 x 36880, other: 64), but sm_100a has 232448}}
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%c : memref<?x?xf16>) {schedule = #s}
  return
}

// -----

// Six stages would fit, but for the 128 x 64 floats that the other CTA sends.
#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 128, 256], stages = 6, split_k = 2>
!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
func.func @split_inbox(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  // expected-error @+1 {{schedule needs 254112 bytes of shared memory (stages: 6 x 36880, other: 32832), but sm_100a has 232448}}
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%c : memref<?x?xf16>) {schedule = #s}
  return
}
