// RUN: %opt --nvtile-lower-rings %s | %in_cta(1) | %fold | FileCheck %s

!stages = !nvtile.ring<1 x [memref<16x128xf16, 3>], tma -> mma>

// Each of the eight warps releases a slot, once its threads have read it.
// CHECK-LABEL: @one_cta
// CHECK:       nvtile.barrier.init %[[FULL:.*]] count 1
// CHECK-NEXT:  nvtile.barrier.init %[[EMPTY:.*]] count 8
// CHECK:       nvtile.role "load"
// CHECK-NEXT:    nvtile.barrier.wait %[[EMPTY]] parity %c1_i32
// CHECK-NEXT:    nvtile.barrier.expect %[[FULL]] bytes 4096
// CHECK-NEXT:  }
// CHECK-NEXT:  nvtile.role "mma"
// CHECK-NEXT:    nvtile.barrier.wait %[[FULL]] parity %c0_i32{{$}}
// CHECK-NEXT:    nvtile.sync warp
// CHECK-NEXT:    nvtile.barrier.arrive %[[EMPTY]]
// CHECK-NEXT:  }
nvtile.kernel @one_cta [] #nvfp4.schedule<target = "sm_90a"> {
  %ring = nvtile.ring.create : !stages
  %c0 = arith.constant 0 : i32
  nvtile.role "load" warps 8 to 9 {
    %slot, %x = nvtile.ring.acquire %ring at [%c0, %c0] : !stages
    nvtile.ring.commit %slot
  }
  nvtile.role "mma" warps 0 to 8 {
    %slot, %x = nvtile.ring.wait %ring at [%c0, %c0] : !stages
    nvtile.ring.release %slot
  }
}

// A peer fills part of the slot, so warps release it there too. They have written
// nothing, and need no fence at cluster scope.
// CHECK-LABEL: @multicast
// CHECK:       nvtile.barrier.init %[[FULL:.*]] count 1
// CHECK-NEXT:  nvtile.barrier.init %[[EMPTY:.*]] count 16
// CHECK:       nvtile.role "mma"
// CHECK-NEXT:    nvtile.barrier.wait %[[FULL]] parity %c0_i32{{$}}
// CHECK-NEXT:    nvtile.sync warp
// CHECK-NEXT:    nvtile.barrier.arrive %[[EMPTY]]
// CHECK-NEXT:    %[[PEERS:.*]] = nvtile.map %[[EMPTY]] to %c0
// CHECK-NEXT:    nvtile.barrier.arrive remote %[[PEERS]]{{$}}
nvtile.kernel @multicast [] #nvfp4.schedule<target = "sm_90a", cluster = [2, 1]> {
  %ring = nvtile.ring.create peers m : !stages
  %c0 = arith.constant 0 : i32
  nvtile.role "load" warps 8 to 9 {
    %slot, %x = nvtile.ring.acquire %ring at [%c0, %c0] : !stages
    nvtile.ring.commit %slot
  }
  nvtile.role "mma" warps 0 to 8 {
    %slot, %x = nvtile.ring.wait %ring at [%c0, %c0] : !stages
    nvtile.ring.release %slot
  }
}
