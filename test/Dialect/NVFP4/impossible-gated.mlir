// RUN: nvfp4-opt --split-input-file --verify-diagnostics %s

// Six plausible configurations of a gated matmul that no Blackwell GPU can run.
// Each is refused with the first rule that it breaks, and then with the next.

// 1. A pair on 256x128, with 4 stages and 1024 columns.
// expected-error @+1 {{expected tmem_columns to be 32, 64, 128, 256 or 512, but got 1024}}
#s = #nvfp4.schedule<target = "sm_100a",
  tile = [256, 128, 256], mma_k = 64, stages = 4, tmem_columns = 1024, cta_group = 2>

// -----

// That is its only fault.
#s = #nvfp4.schedule<target = "sm_100a", tile = [256, 128, 256], stages = 4, tmem_columns = 512, cta_group = 2>
!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
func.func @pair_in_512_columns(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  nvfp4.gated_matmul lhs(%a, %s : !values, !scales) gate(%a, %s : !values, !scales)
      up(%a, %s : !values, !scales) outs(%c : memref<?x?xf16>) {schedule = #s}
  return
}

// -----

// 2. A pair on 128x128, with 6 stages.
// expected-error @+1 {{expected the tile's M to be 256 with cta_group = 2, but got 128; each CTA multiplies 128 rows}}
#s = #nvfp4.schedule<target = "sm_100a",
  tile = [128, 128, 256], mma_k = 64, stages = 6, tmem_columns = 512, cta_group = 2>

// -----

// On one CTA, a stage is 3 x (16384 + 2048) bytes and two barriers.
#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 128, 256], stages = 6, cta_group = 1>
!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
func.func @six_stages(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  // expected-error @+1 {{schedule needs 331936 bytes of shared memory (stages: 6 x 55312, other: 64), but sm_100a has 232448}}
  nvfp4.gated_matmul lhs(%a, %s : !values, !scales) gate(%a, %s : !values, !scales)
      up(%a, %s : !values, !scales) outs(%c : memref<?x?xf16>) {schedule = #s}
  return
}

// -----

// 3. One CTA on 256x128, with an instruction K of 128, 5 stages and 1024 columns.
// expected-error @+1 {{expected mma_k, the depth of one MMA, to be 64, but got 128}}
#s = #nvfp4.schedule<target = "sm_100a",
  tile = [256, 128, 256], mma_k = 128, stages = 5, tmem_columns = 1024, cta_group = 1>

// -----

// Cut down to what one CTA can multiply, it still has a stage too many.
#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 128, 256], stages = 5, cta_group = 1>
!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
func.func @five_stages(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  // expected-error @+1 {{schedule needs 276624 bytes of shared memory (stages: 5 x 55312, other: 64), but sm_100a has 232448}}
  nvfp4.gated_matmul lhs(%a, %s : !values, !scales) gate(%a, %s : !values, !scales)
      up(%a, %s : !values, !scales) outs(%c : memref<?x?xf16>) {schedule = #s}
  return
}

// -----

// 4. The same with 4 stages.
// expected-error @+1 {{expected mma_k, the depth of one MMA, to be 64, but got 128}}
#s = #nvfp4.schedule<target = "sm_100a",
  tile = [256, 128, 256], mma_k = 128, stages = 4, tmem_columns = 1024, cta_group = 1>

// -----

// 5. The same with an instruction K of 64.
// expected-error @+1 {{expected tmem_columns to be 32, 64, 128, 256 or 512, but got 1024}}
#s = #nvfp4.schedule<target = "sm_100a",
  tile = [256, 128, 256], mma_k = 64, stages = 4, tmem_columns = 1024, cta_group = 1>

// -----

// With 512 columns, the last three all meet this rule.
// expected-error @+1 {{expected the tile's M to be 128 with cta_group = 1, but got 256; each CTA multiplies 128 rows}}
#s = #nvfp4.schedule<target = "sm_100a",
  tile = [256, 128, 256], mma_k = 64, stages = 4, tmem_columns = 512, cta_group = 1>

// -----

// This is the nearest schedule that fits.
#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 128, 256], stages = 4, cta_group = 1>
!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
func.func @four_stages(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  nvfp4.gated_matmul lhs(%a, %s : !values, !scales) gate(%a, %s : !values, !scales)
      up(%a, %s : !values, !scales) outs(%c : memref<?x?xf16>) {schedule = #s}
  return
}

// -----

// 6. One CTA on 128x256, with 4 stages and 1024 columns.
// expected-error @+1 {{expected tmem_columns to be 32, 64, 128, 256 or 512, but got 1024}}
#s = #nvfp4.schedule<target = "sm_100a",
  tile = [128, 256, 256], mma_k = 64, stages = 4, tmem_columns = 1024, cta_group = 1>

// -----

// Its two products alone fill tensor memory. Scales take 16 + 2 x 32 columns.
#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 256, 256], stages = 4, tmem_columns = 512, cta_group = 1>
!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
func.func @wide_tile(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  // expected-error @+1 {{schedule needs 592 TMEM columns (accumulators: 1 x 512, scales: 80), but the budget is 512}}
  nvfp4.gated_matmul lhs(%a, %s : !values, !scales) gate(%a, %s : !values, !scales)
      up(%a, %s : !values, !scales) outs(%c : memref<?x?xf16>) {schedule = #s}
  return
}
