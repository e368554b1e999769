// RUN: %opt --nvtile-assign-cursors %s | %fold | FileCheck %s

!ring = !nvtile.ring<3 x [memref<8x8xf32, 3>], tma -> threads>

// CHECK-LABEL: @across_tiles
// CHECK:       nvtile.role "producer"
// CHECK-NEXT:    %[[LAST:.*]]:2 = scf.for {{.*}} iter_args(%[[I0:.*]] = %c0_i32, %[[P0:.*]] = %c0_i32)
// CHECK-NEXT:      %[[INNER:.*]]:2 = scf.for {{.*}} iter_args(%[[I:.*]] = %[[I0]], %[[P:.*]] = %[[P0]])
// CHECK-NEXT:        %[[NEXT:.*]] = arith.addi %[[I]], %c1_i32
// CHECK-NEXT:        %[[WRAPS:.*]] = arith.cmpi eq, %[[NEXT]], %c3_i32
// CHECK-DAG:         %[[I1:.*]] = arith.select %[[WRAPS]], %c0_i32, %[[NEXT]]
// CHECK-DAG:         %[[FLIPPED:.*]] = arith.xori %[[P]], %c1_i32
// CHECK-DAG:         %[[P1:.*]] = arith.select %[[WRAPS]], %[[FLIPPED]], %[[P]]
// CHECK:             nvtile.ring.acquire %{{.*}} at[%[[I]], %[[P]]]
// CHECK:             scf.yield %[[I1]], %[[P1]]
// CHECK:           scf.yield %[[INNER]]#0, %[[INNER]]#1
// CHECK:         nvtile.ring.drain %{{.*}} at[%[[LAST]]#0, %[[LAST]]#1]
// The consumer starts at the same place, and drains nothing.
// CHECK:       nvtile.role "consumer"
// CHECK:         nvtile.ring.wait %{{.*}} at[%c0_i32, %c0_i32]
// CHECK:         nvtile.ring.wait %{{.*}} at[%c1_i32, %c0_i32]
// CHECK-NOT:     nvtile.ring.drain
nvtile.kernel @across_tiles [] #nvfp4.schedule<target = "sm_100a"> {
  %ring = nvtile.ring.create : !ring
  %i:3 = "test.bounds"() : () -> (index, index, index)
  nvtile.role "producer" warps 0 to 1 {
    scf.for %tile = %i#0 to %i#1 step %i#2 {
      scf.for %k = %i#0 to %i#1 step %i#2 {
        %slot, %x = nvtile.ring.acquire %ring : !ring
        nvtile.ring.commit %slot
      }
    }
  }
  nvtile.role "consumer" warps 1 to 2 {
    %first, %x = nvtile.ring.wait %ring : !ring
    nvtile.ring.release %first
    %second, %y = nvtile.ring.wait %ring : !ring
    nvtile.ring.release %second
  }
}

// -----

!ring = !nvtile.ring<1 x [memref<8x8xf32, 3>], tma -> threads>

// CHECK-LABEL: @one_slot
// CHECK:       nvtile.ring.acquire %{{.*}} at[%c0_i32, %c0_i32]
// CHECK:       nvtile.ring.drain %{{.*}} at[%c0_i32, %c1_i32]
nvtile.kernel @one_slot [] #nvfp4.schedule<target = "sm_100a"> {
  %ring = nvtile.ring.create : !ring
  nvtile.role "producer" warps 0 to 1 {
    %slot, %x = nvtile.ring.acquire %ring : !ring
    nvtile.ring.commit %slot
  }
}

// -----

!ring = !nvtile.ring<1 x [memref<8x8xf32, 3>], tma -> threads>

nvtile.kernel @no_role [] #nvfp4.schedule<target = "sm_100a"> {
  %ring = nvtile.ring.create : !ring
  // expected-error @+1 {{expected to be in a role}}
  %slot, %x = nvtile.ring.acquire %ring : !ring
  nvtile.ring.commit %slot
}
