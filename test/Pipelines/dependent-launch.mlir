// No role touches global memory before it has waited for the previous kernel.

// RUN: nvfp4-opt --lower-to-nvvm --split-input-file --mlir-print-ir-after=nvtile-pack-parameters \
// RUN:   --mlir-disable-threading %s -o /dev/null 2>&1 | awk -f %S/Inputs/first-access.awk \
// RUN:   | FileCheck %s --implicit-check-not=early

!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
!out = memref<?x?xf16>

// CHECK: @nvfp4_gated_matmul "load" waits
// CHECK: @nvfp4_gated_matmul "epilogue" waits
func.func @gated(%a: !values, %s: !scales, %c: !out) {
  nvfp4.gated_matmul lhs(%a, %s : !values, !scales) gate(%a, %s : !values, !scales)
      up(%a, %s : !values, !scales) outs(%c : !out)
      {schedule = #nvfp4.schedule<target = "sm_100a", tile = [256, 64, 256], split_k = 2>}
  return
}

// -----

!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
!out = memref<?x?xf16>

// CHECK: @nvfp4_grouped_matmul "load" waits
// CHECK: @nvfp4_grouped_matmul "epilogue" waits
func.func @grouped(%a: !values, %s: !scales, %c: !out, %d: !out) {
  nvfp4.grouped_matmul lhs(%a, %s, %a, %s : !values, !scales, !values, !scales)
      rhs(%a, %s, %a, %s : !values, !scales, !values, !scales) outs(%c, %d : !out, !out)
      {schedule = #nvfp4.schedule<target = "sm_100a", swap = true, late_alloc = false>}
  return
}

// -----

!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
!experts = memref<?x?x?xi8>
!expert_scales = memref<?x?x?x32x4x4xf8E4M3FN>
!out = memref<?x?xf16>

// Here the MMA warp reads memory too: the number of tiles.
// CHECK: @nvfp4_plan_rows {{.*}} waits
// CHECK: @nvfp4_gather_scales {{.*}} waits
// CHECK: @nvfp4_ragged_matmul "load" waits
// CHECK: @nvfp4_ragged_matmul "mma" waits
// CHECK: @nvfp4_ragged_matmul "epilogue" waits
func.func @ragged(%a: !values, %s: !scales, %w: !experts, %sw: !expert_scales, %o: memref<?xi32>, %c: !out) {
  nvfp4.ragged_matmul lhs(%a, %s : !values, !scales) rhs(%w, %sw : !experts, !expert_scales)
      offsets(%o : memref<?xi32>) outs(%c : !out)
      {schedule = #nvfp4.schedule<target = "sm_100a", tile = [256, 64, 256]>}
  return
}

// -----

!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>

// Global scales and a bias are read early in a tile, but not before the wait.
// CHECK: @nvfp4_widen {{.*}} waits
// CHECK: @nvfp4_matmul "load" waits
// CHECK: @nvfp4_matmul "mma" waits
func.func @hopper(%a: !values, %s: !scales, %g: memref<f32>, %bias: memref<?xf32>,
    %c: memref<?x?xf16>) {
  nvfp4.matmul lhs(%a, %s : !values, !scales) multiplier(%g : memref<f32>)
      rhs(%a, %s : !values, !scales) outs(%c : memref<?x?xf16>)
      epilogue ins(%bias[n] : memref<?xf32>) {
  ^bb0(%sum: f32, %shift: f32):
    %0 = arith.addf %sum, %shift : f32
    nvfp4.yield %0 : f32
  } {schedule = #nvfp4.schedule<target = "sm_90a", tile = [128, 16, 256], widen_in_kernel = false>}
  return
}
