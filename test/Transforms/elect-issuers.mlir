// RUN: %opt --nvtile-elect-issuers %s | FileCheck %s --implicit-check-not=nvtile.elect

nvtile.kernel @roles [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  %at, %i = "test.inputs"() : () -> (i32, index)

  // Only the issuing thread needs to wait, so it runs the loop alone.
  // CHECK-LABEL: nvtile.role "alone"
  // CHECK-NEXT:    %[[ONE:.*]] = nvtile.elect
  // CHECK-NEXT:    scf.if %[[ONE]]
  // CHECK-NEXT:      nvtile.sync previous_grid
  // CHECK-NEXT:      scf.for
  // CHECK-NEXT:        nvtile.barrier.wait
  // CHECK-NEXT:        nvtile.barrier.expect
  nvtile.role "alone" warps 4 to 5 {
    nvtile.sync previous_grid
    scf.for %k = %i to %i step %i {
      nvtile.barrier.wait %at parity %at
      nvtile.barrier.expect %at bytes 16
    }
  }

  // A broadcast takes the whole warp, so the warp stays together in the loop.
  // CHECK-LABEL: nvtile.role "uniform"
  // CHECK-NEXT:    gpu.subgroup_broadcast
  // CHECK-NEXT:    scf.for
  // CHECK-NEXT:      nvtile.barrier.wait
  // CHECK-NEXT:      %[[ONE:.*]] = nvtile.elect
  // CHECK-NEXT:      scf.if %[[ONE]]
  // CHECK-NEXT:        nvtile.mma_commit
  nvtile.role "uniform" warps 5 to 6 {
    %same = gpu.subgroup_broadcast %at, first_active_lane : i32
    scf.for %k = %i to %i step %i {
      nvtile.barrier.wait %same parity %at
      nvtile.mma_commit %same
    }
  }

  // Every thread reads tensor memory. Arithmetic does not end a run, but a wait does.
  // CHECK-LABEL: nvtile.role "together"
  // CHECK-NEXT:    scf.for
  // CHECK-NEXT:      tcgen05.load
  // CHECK-NEXT:      %[[NEXT:.*]] = arith.addi
  // CHECK-NEXT:      %[[ONE:.*]] = nvtile.elect
  // CHECK-NEXT:      scf.if %[[ONE]]
  // CHECK-NEXT:        nvtile.barrier.arrive
  // CHECK-NEXT:        nvtile.barrier.arrive %[[NEXT]]
  // CHECK-NEXT:      }
  // CHECK-NEXT:      nvtile.barrier.wait
  // CHECK-NEXT:      %[[ONE:.*]] = nvtile.elect
  // CHECK-NEXT:      scf.if %[[ONE]]
  // CHECK-NEXT:        nvtile.mma_commit
  nvtile.role "together" warps 0 to 4 {
    scf.for %k = %i to %i step %i {
      %x = tcgen05.load %at : vector<8xf32>
      nvtile.barrier.arrive %at
      %next = arith.addi %at, %at : i32
      nvtile.barrier.arrive %next
      nvtile.barrier.wait %at parity %at
      nvtile.mma_commit %at
    }
  }
}
