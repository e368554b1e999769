// RUN: %opt --nvtile-lower-rings %s > %t
// RUN: %in_cta(6) %t | %fold | FileCheck %s --check-prefixes=CHECK,CTA6
// RUN: %in_cta(7) %t | %fold | FileCheck %s --check-prefixes=CHECK,CTA7

!x = memref<128x256x!nvtile.value<nvfp4>, 3>
!sx = memref<128x16x!nvtile.scale<nvfp4>, 3>
!stages = !nvtile.ring<2 x [!x, !sx], tma -> async_mma>

// A slot is 16384 + 2048 bytes. Both ends are at slot 1 of the first lap, where
// the producer's parity passes on a fresh barrier.
// CHECK-LABEL: @operands
// CHECK:       %[[DATA:.*]] = nvtile.alloc shared 36864 align 1024
// CHECK-NEXT:  %[[FULL:.*]] = nvtile.alloc shared 16 align 8
// CHECK-NEXT:  %[[EMPTY:.*]] = nvtile.alloc shared 16 align 8
// CHECK-NEXT:  nvtile.barrier.init %[[FULL]] count 1
// CHECK-NEXT:  %[[FULL1:.*]] = arith.addi %[[FULL]], %c8_i32
// CHECK-NEXT:  nvtile.barrier.init %[[FULL1]] count 1
// CHECK-NEXT:  nvtile.barrier.init %[[EMPTY]] count 1
// CHECK-NEXT:  %[[EMPTY1:.*]] = arith.addi %[[EMPTY]], %c8_i32
// CHECK-NEXT:  nvtile.barrier.init %[[EMPTY1]] count 1
// CHECK-NEXT:  nvtile.role "load"
// CHECK-NEXT:    nvtile.barrier.wait %[[EMPTY1]] parity %c1_i32{{$}}
// CHECK-NEXT:    %[[AT:.*]] = arith.addi %[[DATA]], %c34816_i32
// CHECK-NEXT:    %[[SCALES:.*]] = nvtile.view %[[AT]]
// CHECK-NEXT:    "test.fill"(%[[SCALES]], %[[FULL1]])
// CHECK-NEXT:    nvtile.barrier.expect %[[FULL1]] bytes 18432
// CHECK-NEXT:  }
// CHECK-NEXT:  nvtile.role "mma"
// CHECK-NEXT:    nvtile.barrier.wait %[[FULL1]] parity %c0_i32{{$}}
// CHECK-NEXT:    nvtile.mma_commit %[[EMPTY1]]{{$}}
nvtile.kernel @operands [] #nvfp4.schedule<target = "sm_100a"> {
  %ring = nvtile.ring.create : !stages
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  nvtile.role "load" warps 4 to 5 {
    %slot, %x, %sx = nvtile.ring.acquire %ring at [%c1, %c0] : !stages
    %full = nvtile.ring.barrier %slot
    "test.fill"(%sx, %full) : (!sx, i32) -> ()
    nvtile.ring.commit %slot
    nvtile.ring.drain %ring at [%c0, %c1] : !stages
  }
  nvtile.role "mma" warps 5 to 6 {
    %slot, %x, %sx = nvtile.ring.wait %ring at [%c1, %c0] : !stages
    nvtile.ring.release %slot
  }
}

// CTA 6 leads the last of 2 x 2 pairs. It expects its pair's bytes, and releases
// to its row (4 to 7) and its column (2, 3, 6, 7): three pairs, and mask 0xFC.
// CHECK-LABEL: @multicast_pairs
// CHECK:         nvtile.alloc shared 36864
// CHECK-NEXT:    %[[FULL:.*]] = nvtile.alloc
// CHECK-NEXT:    %[[EMPTY:.*]] = nvtile.alloc
// CHECK-COUNT-2: nvtile.barrier.init %{{.*}} count 1
// CHECK-COUNT-2: nvtile.barrier.init %{{.*}} count 3
// CHECK:         %[[LEADERS:.*]] = nvtile.map %[[FULL]] to %c6
// CHECK-NEXT:    "test.fill"(%[[LEADERS]])
// CTA6-NEXT:     nvtile.barrier.expect %[[FULL]] bytes 36864
// Before it exits, a CTA awaits the last release of each slot.
// CHECK-NEXT:    scf.for %[[I:.*]] = %c0_i32 to %c2_i32
// CHECK:           %[[FILLED:.*]] = arith.cmpi slt, %[[I]], %c1_i32
// CHECK-NEXT:      %[[PARITY:.*]] = arith.select %[[FILLED]], %[[LAP:.*]], %{{.*}}
// CHECK-NEXT:      nvtile.barrier.wait %{{.*}} parity %[[PARITY]]
// CTA6:          nvtile.mma_commit pair %[[EMPTY]] mask %c252_i16
// CTA7-NOT:      nvtile.mma_commit
nvtile.kernel @multicast_pairs [] #nvfp4.schedule<target = "sm_100a", cta_group = 2, cluster = [2, 2]> {
  %ring = nvtile.ring.create peers "m|n" : !stages
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %lap = "test.lap"() : () -> i32
  nvtile.role "load" warps 4 to 5 {
    %slot, %x, %sx = nvtile.ring.acquire %ring at [%c0, %lap] : !stages
    %full = nvtile.ring.barrier %slot
    "test.fill"(%full) : (i32) -> ()
    nvtile.ring.commit %slot
    nvtile.ring.drain %ring at [%c1, %lap] : !stages
  }
  nvtile.role "mma" warps 5 to 6 {
    %slot, %x, %sx = nvtile.ring.wait %ring at [%c0, %lap] : !stages
    nvtile.ring.release %slot
  }
}

// -----

!acc = memref<128x256xf32, 6>
!accs = !nvtile.ring<1 x [!acc], async_mma -> threads>

// The odd laps use columns 192 to 448. Tensor memory needs fences around barriers.
// CHECK-LABEL: @overlapped_accumulators
// CHECK:       %[[DATA:.*]] = nvtile.alloc tensor 448 align 4
// CHECK:       nvtile.barrier.init %[[FULL:.*]] count 1
// CHECK-NEXT:  nvtile.barrier.init %[[EMPTY:.*]] count 4
// CHECK-NEXT:  nvtile.role "mma"
// CHECK-NEXT:    nvtile.barrier.wait %[[EMPTY]] parity %c0_i32
// CHECK-NEXT:    nvtile.tmem_fence
// CHECK-NEXT:    nvtile.mma_commit %[[FULL]]{{$}}
// CHECK:       nvtile.role "epilogue"
// CHECK-NEXT:    nvtile.barrier.wait %[[FULL]] parity %c1_i32
// CHECK-NEXT:    nvtile.tmem_fence
// CHECK-NEXT:    %[[AT:.*]] = arith.addi %[[DATA]], %c192_i32
// CHECK-NEXT:    %[[ACC:.*]] = nvtile.view %[[AT]]
// CHECK-NEXT:    "test.read"(%[[ACC]], %true)
// CHECK-NEXT:    nvtile.tmem_fence before
// CHECK-NEXT:    nvtile.sync warp
// CHECK-NEXT:    nvtile.barrier.arrive %[[EMPTY]]{{$}}
nvtile.kernel @overlapped_accumulators [] #nvfp4.schedule<target = "sm_100a"> {
  %ring = nvtile.ring.create overlap 64 : !accs
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  nvtile.role "mma" warps 5 to 6 {
    %slot, %acc = nvtile.ring.acquire %ring at [%c0, %c1] : !accs
    nvtile.ring.commit %slot
  }
  nvtile.role "epilogue" warps 0 to 4 {
    %slot, %acc = nvtile.ring.wait %ring at [%c0, %c1] : !accs
    %high = nvtile.ring.is_high %slot
    "test.read"(%acc, %high) : (!acc, i1) -> ()
    nvtile.ring.release %slot
  }
}

// The leader signals both CTAs, and the warps of both signal the leader.
// CHECK-LABEL: @paired_accumulators
// CHECK:       nvtile.barrier.init %[[FULL:.*]] count 1
// CHECK-NEXT:  nvtile.barrier.init %[[EMPTY:.*]] count 8
// CTA6:        nvtile.mma_commit pair %[[FULL]] mask %c3_i16
// CTA7-NOT:    nvtile.mma_commit
// CHECK:       %[[LEADERS:.*]] = nvtile.map %[[EMPTY]] to %c0
// CHECK-NEXT:  nvtile.barrier.arrive remote %[[LEADERS]]{{$}}
nvtile.kernel @paired_accumulators [] #nvfp4.schedule<target = "sm_100a", cta_group = 2> {
  %ring = nvtile.ring.create : !accs
  %c0 = arith.constant 0 : i32
  nvtile.role "mma" warps 5 to 6 {
    %slot, %acc = nvtile.ring.acquire %ring at [%c0, %c0] : !accs
    nvtile.ring.commit %slot
  }
  nvtile.role "epilogue" warps 0 to 4 {
    %slot, %acc = nvtile.ring.wait %ring at [%c0, %c0] : !accs
    nvtile.ring.release %slot
  }
}

// -----

!parts = !nvtile.ring<1 x [memref<128x96xf32, 3>], async_store -> threads>

// Each warp expects a quarter of the bytes that the other CTAs store. Four warps of
// three other CTAs arrive on both barriers.
// CHECK-LABEL: @split_k
// CHECK:       nvtile.barrier.init %[[FULL:.*]] count 16
// CHECK-NEXT:  nvtile.barrier.init %[[EMPTY:.*]] count 12
// CHECK:       nvtile.barrier.wait %[[EMPTY]] parity %c1_i32
// CHECK-NEXT:  nvtile.sync warp
// CHECK-NEXT:  nvtile.barrier.expect %[[FULL]] bytes 12288
// CHECK-COUNT-3: nvtile.barrier.arrive remote
// CHECK-NEXT:  nvtile.barrier.wait %[[FULL]] parity %c0_i32 acquire_cluster
// CHECK-NEXT:  nvtile.sync warp
// CTA6-NEXT:   %[[PEER:.*]] = nvtile.map %[[EMPTY]] to %c3
// CTA6-NEXT:   nvtile.barrier.arrive remote %[[PEER]]
// CHECK-NEXT:  %[[PEER:.*]] = nvtile.map %[[EMPTY]] to %c0
// CHECK-NEXT:  nvtile.barrier.arrive remote %[[PEER]]
// CHECK-NEXT:  %[[PEER:.*]] = nvtile.map %[[EMPTY]] to %c1
// CHECK-NEXT:  nvtile.barrier.arrive remote %[[PEER]]
// CTA7-NEXT:   %[[PEER:.*]] = nvtile.map %[[EMPTY]] to %c2
// CTA7-NEXT:   nvtile.barrier.arrive remote %[[PEER]]
nvtile.kernel @split_k [] #nvfp4.schedule<target = "sm_100a", split_k = 4> {
  %ring = nvtile.ring.create peers k : !parts
  %c0 = arith.constant 0 : i32
  nvtile.role "epilogue" warps 0 to 4 {
    %sending, %theirs = nvtile.ring.acquire %ring at [%c0, %c0] : !parts
    nvtile.ring.commit %sending
    %adding, %ours = nvtile.ring.wait %ring at [%c0, %c0] : !parts
    nvtile.ring.release %adding
  }
}

// -----

!ring = !nvtile.ring<1 x [memref<8x8xf32, 3>], tma -> threads>

nvtile.kernel @no_cursor [] #nvfp4.schedule<target = "sm_100a"> {
  %ring = nvtile.ring.create : !ring
  // expected-error @+1 {{needs a cursor; run --nvtile-assign-cursors}}
  nvtile.ring.drain %ring : !ring
}

// -----

!ring = !nvtile.ring<1 x [memref<8x8xf32, 3>], tma -> threads>

nvtile.kernel @no_consumer [] #nvfp4.schedule<target = "sm_100a"> {
  // expected-error @+1 {{expected a role to have an 'nvtile.ring.wait'}}
  %ring = nvtile.ring.create : !ring
  %c0 = arith.constant 0 : i32
  nvtile.role "load" warps 4 to 5 {
    %slot, %x = nvtile.ring.acquire %ring at [%c0, %c0] : !ring
    nvtile.ring.commit %slot
  }
}
