// No role touches global memory before it has waited for the previous kernel.

// RUN: nvfp4-opt --lower-to-nvvm --split-input-file --mlir-print-ir-after=nvtile-pack-parameters \
// RUN:   %s -o /dev/null 2>&1 | grep -E 'nvtile\.(kernel|role|sync previous_grid|tma\.load)|llvm\.(load|store)' \
// RUN:   | sed -E 's/.*(nvtile\.(kernel @\w*|role "\w*"|sync \w*)|\.load|\.store).*/\1/' | uniq \
// RUN:   | FileCheck %s --implicit-check-not=.load --implicit-check-not=.store

!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
!out = memref<?x?xf16>

// CHECK-LABEL: kernel @nvfp4_gated_matmul
// CHECK:       role "load"
// CHECK-NEXT:  sync previous_grid
// CHECK-NEXT:  .load
// CHECK:       role "epilogue"
// CHECK-NEXT:  sync previous_grid
// CHECK-NEXT:  .store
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

// CHECK-LABEL: kernel @nvfp4_grouped_matmul
// CHECK:       role "load"
// CHECK-NEXT:  sync previous_grid
// CHECK-NEXT:  .load
// CHECK:       role "epilogue"
// CHECK-NEXT:  sync previous_grid
// CHECK-NEXT:  .store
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
// CHECK-LABEL: kernel @nvfp4_plan_rows
// CHECK:       sync previous_grid
// CHECK-NEXT:  .load
// CHECK-NEXT:  .store
// CHECK-LABEL: kernel @nvfp4_gather_scales
// CHECK:       sync previous_grid
// CHECK-NEXT:  .load
// CHECK-NEXT:  .store
// CHECK-LABEL: kernel @nvfp4_ragged_matmul
// CHECK:       role "load"
// CHECK-NEXT:  sync previous_grid
// CHECK-NEXT:  .load
// CHECK-NEXT:  role "mma"
// CHECK-NEXT:  sync previous_grid
// CHECK-NEXT:  .load
// CHECK:       role "epilogue"
// CHECK-NEXT:  sync previous_grid
// CHECK-NEXT:  .load
// CHECK-NEXT:  .store
func.func @ragged(%a: !values, %s: !scales, %w: !experts, %sw: !expert_scales, %o: memref<?xi32>, %c: !out) {
  nvfp4.ragged_matmul lhs(%a, %s : !values, !scales) rhs(%w, %sw : !experts, !expert_scales)
      offsets(%o : memref<?xi32>) outs(%c : !out)
      {schedule = #nvfp4.schedule<target = "sm_100a", tile = [256, 64, 256]>}
  return
}
