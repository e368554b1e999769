// RUN: %opt --nvtile-allocate-tmem %s | %in_cta(1) | %fold | FileCheck %s

// Loads start at once. Addresses are offsets from the one that the hardware gives.
// CHECK-LABEL: @one_cta
// CHECK:       %[[SLOT:.*]] = nvtile.alloc shared 4 align 4
// CHECK:       nvtile.barrier.init %[[READY:.*]] count 1
// CHECK-NEXT:  nvtile.role "take_tmem" warps 5 to 6
// CHECK-NEXT:    tcgen05.alloc 256 into %[[SLOT]]
// CHECK-NEXT:    nvtile.tmem_fence before
// CHECK-NEXT:    nvtile.sync warp
// CHECK-NEXT:    nvtile.barrier.arrive %[[READY]]
// CHECK-NEXT:  }
// CHECK-NEXT:  nvtile.role "load"
// CHECK-NEXT:    "test.load"
// CHECK:       nvtile.role "mma"
// CHECK-NEXT:    nvtile.barrier.wait %[[READY]] parity %c0_i32
// CHECK-NEXT:    nvtile.tmem_fence
// CHECK-NEXT:    %[[LOADED:.*]] = nvtile.shared.load %[[SLOT]]
// CHECK-NEXT:    %[[BASE:.*]] = gpu.subgroup_broadcast %[[LOADED]]
// CHECK-NEXT:    %[[SCALES:.*]] = arith.addi %[[BASE]], %c128_i32
// CHECK-NEXT:    "test.multiply"(%[[BASE]], %[[SCALES]])
// CHECK-NEXT:  }
// CHECK-NEXT:  nvtile.tmem_fence before
// CHECK-NEXT:  nvtile.sync cta
// CHECK-NEXT:  nvtile.role "free_tmem" warps 5 to 6
// CHECK-NEXT:    nvtile.tmem_fence
// CHECK-NEXT:    %[[BASE:.*]] = nvtile.shared.load %[[SLOT]]
// CHECK-NEXT:    tcgen05.free 256 at %[[BASE]]
nvtile.kernel @one_cta [] #nvfp4.schedule<target = "sm_100a", tmem_columns = 256, late_alloc = true>
    with #tcgen05.mma<nvfp4> {
  %acc = nvtile.alloc tensor 128 align 4
  %scales = nvtile.alloc tensor 16 align 4
  nvtile.role "load" warps 4 to 5 {
    "test.load"() : () -> ()
  }
  nvtile.role "mma" warps 5 to 6 {
    "test.multiply"(%acc, %scales) : (i32, i32) -> ()
  }
}

// Each CTA of a pair waits for both allocations, and frees once both are done.
// Two CTAs would not fit in tensor memory, so they must not in shared memory.
// CHECK-LABEL: @pair
// CHECK-SAME:  shared_bytes = 218715
// CHECK:       nvtile.barrier.init %[[READY:.*]] count 2
// CHECK:         tcgen05.alloc pair 512
// CHECK:         nvtile.barrier.arrive %[[READY]]
// CHECK-NEXT:    %[[PEERS:.*]] = nvtile.map %[[READY]] to %c0
// CHECK-NEXT:    nvtile.barrier.arrive remote %[[PEERS]]
// CHECK:       nvtile.role "load"
// CHECK-NEXT:    nvtile.barrier.wait %[[READY]]
// CHECK-NEXT:    "test.load"
// CHECK:       nvtile.sync cluster{{$}}
// CHECK:         tcgen05.free pair 512
nvtile.kernel @pair [] #nvfp4.schedule<target = "sm_100a", cta_group = 2, late_alloc = false>
    with #tcgen05.mma<nvfp4> {
  %acc = nvtile.alloc tensor 512 align 4
  nvtile.role "load" warps 4 to 5 {
    "test.load"() : () -> ()
  }
  nvtile.role "mma" warps 5 to 6 {
    "test.multiply"(%acc) : (i32) -> ()
  }
}

// -----

// expected-error @+1 {{needs 528 TMEM columns, but the budget is 512}}
nvtile.kernel @too_much [] #nvfp4.schedule<target = "sm_100a"> {
  %accs = nvtile.alloc tensor 512 align 4
  %scales = nvtile.alloc tensor 16 align 4
}

// -----

nvtile.kernel @no_role [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  // expected-error @+1 {{of tensor memory is used outside a role}}
  %acc = nvtile.alloc tensor 128 align 4
  "test.multiply"(%acc) : (i32) -> ()
}
