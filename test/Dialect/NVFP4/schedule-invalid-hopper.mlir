// RUN: nvfp4-opt --split-input-file --verify-diagnostics %s

// expected-error @+1 {{schedule sets cta_group, which sm_90a does not have}}
#s = #nvfp4.schedule<target = "sm_90a", cta_group = 1>

// -----

// expected-error @+1 {{schedule sets accumulators, which sm_90a does not have}}
#s = #nvfp4.schedule<target = "sm_90a", accumulators = 2>

// -----

// expected-error @+1 {{schedule sets tmem_columns, which sm_90a does not have}}
#s = #nvfp4.schedule<target = "sm_90a", tmem_columns = 512>

// -----

// expected-error @+1 {{schedule sets reuse_lhs, which sm_90a does not have}}
#s = #nvfp4.schedule<target = "sm_90a", reuse_lhs = false>

// -----

// expected-error @+1 {{schedule sets interleave_scales, which sm_90a does not have}}
#s = #nvfp4.schedule<target = "sm_90a", interleave_scales = true>

// -----

// expected-error @+1 {{schedule sets epilogue_columns, which sm_90a does not have}}
#s = #nvfp4.schedule<target = "sm_90a", epilogue_columns = 32>

// -----

// expected-error @+1 {{schedule sets late_alloc, which sm_90a does not have}}
#s = #nvfp4.schedule<target = "sm_90a", late_alloc = true>

// -----

// expected-error @+1 {{expected swap to be true on sm_90a, but got false; weights are decoded}}
#s = #nvfp4.schedule<target = "sm_90a", swap = false>

// -----

// expected-error @+1 {{expected mma_k, the depth of one MMA, to be 16, but got 64}}
#s = #nvfp4.schedule<target = "sm_90a", mma_k = 64>

// -----

// expected-error @+1 {{expected the tile's M to be 64, 128 or 256, but got 32}}
#s = #nvfp4.schedule<target = "sm_90a", tile = [32, 16, 128]>

// -----

// expected-error @+1 {{expected the tile's N to be}}
#s = #nvfp4.schedule<target = "sm_90a", tile = [128, 12, 128]>

// -----

// expected-error @+1 {{expected the tile's K to be 128, 256 or 512, but got 64}}
#s = #nvfp4.schedule<target = "sm_90a", tile = [128, 16, 64]>

// -----

// expected-error @+1 {{expected the cluster's M to be 1 or 2, but got 4}}
#s = #nvfp4.schedule<target = "sm_90a", cluster = [4, 1]>

// -----

// expected-error @+1 {{expected the tile's N to be a multiple of 16 for this cluster, but got 8}}
#s = #nvfp4.schedule<target = "sm_90a", tile = [128, 8, 128], cluster = [2, 1]>

// -----

// 256 threads share the accumulators of both products.
#s = #nvfp4.schedule<target = "sm_90a", tile = [128, 192, 128]>
!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
func.func @registers(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  // expected-error @+1 {{schedule needs 192 registers a thread for accumulators, but the budget is 128}}
  nvfp4.gated_matmul lhs(%a, %s : !values, !scales) gate(%a, %s : !values, !scales)
      up(%a, %s : !values, !scales) outs(%c : memref<?x?xf16>) {schedule = #s}
  return
}

// -----

// A stage is 8192 + 1024 bytes of weights, 128 x 128 halves and two barriers.
#s = #nvfp4.schedule<target = "sm_90a", tile = [128, 128, 128], stages = 6>
!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
func.func @six_stages(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  // expected-error @+1 {{schedule needs 252016 bytes of shared memory (stages: 6 x 42000, other: 16), but sm_90a has 232448}}
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%c : memref<?x?xf16>) {schedule = #s}
  return
}

// -----

// Five stages would fit, but for the 64 x 128 floats that the other CTA sends.
#s = #nvfp4.schedule<target = "sm_90a", tile = [128, 128, 128], stages = 5, split_k = 2>
!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
func.func @split_inbox(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  // expected-error @+1 {{schedule needs 242784 bytes of shared memory (stages: 5 x 42000, other: 32784)}}
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%c : memref<?x?xf16>) {schedule = #s}
  return
}

// -----

// expected-error @+1 {{expected column_step to be a multiple of 8, but got 12}}
#s = #nvfp4.schedule<target = "sm_90a", column_step = 12>

// -----

// expected-error @+1 {{expected ctas_per_sm to be 1 or 2, but got 3}}
#s = #nvfp4.schedule<target = "sm_90a", ctas_per_sm = 3>

// -----

// expected-error @+1 {{schedule sets widen_in_kernel, which sm_100a does not have}}
#s = #nvfp4.schedule<target = "sm_100a", widen_in_kernel = true>

// -----

// expected-error @+1 {{expected the tile's N to be a multiple of 16 to split K with an M of 64, but got 24}}
#s = #nvfp4.schedule<target = "sm_90a", tile = [64, 24, 128], split_k = 2>

// -----

#s = #nvfp4.schedule<target = "sm_90a", tile = [64, 16, 128]>
!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
func.func @one_weight(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  // expected-error @+1 {{schedule sets the tile's M to 64, which needs a gated matmul}}
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%c : memref<?x?xf16>) {schedule = #s}
  return
}

// -----

// expected-error @+1 {{expected split_k to be 1 with stream_k, but got 2}}
#s = #nvfp4.schedule<target = "sm_90a", split_k = 2, stream_k = true>

// -----

// expected-error @+1 {{expected widen_in_kernel to be false with stream_k, but got true}}
#s = #nvfp4.schedule<target = "sm_90a", stream_k = true, widen_in_kernel = true>

// -----

// expected-error @+1 {{schedule sets stream_k, which sm_100a does not have}}
#s = #nvfp4.schedule<target = "sm_100a", stream_k = true>
