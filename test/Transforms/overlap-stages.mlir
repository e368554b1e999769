// RUN: %opt --nvtile-overlap-stages --canonicalize %s | FileCheck %s

!acc = vector<4xf32>
!x = vector<8xf16>

// The first stage is opened before the loop, if there is one.
// CHECK-LABEL: @three_batches
// CHECK:       %[[FIRST:.*]] = scf.if %[[HAS_STAGES:.*]] -> (vector<8xf16>)
// CHECK-NEXT:    nvtile.barrier.wait %[[START:.*]] parity
// CHECK-NEXT:    nvtile.shared.load %[[START]]
// CHECK:       %[[END:.*]]:4 = scf.for %[[K:.*]] = %[[BEGIN:.*]] to {{.*}} iter_args(
// CHECK-SAME:        %{{.*}} = %{{.*}}, %[[SLOT:.*]] = %[[START]], %[[X:.*]] = %[[FIRST]], %[[HELD:.*]] = %[[START]])
// CHECK:           wgmma.mma %{{.*}}, %[[X]],
// CHECK-NEXT:      wgmma.commit pending 1

// With a batch in flight, the stage before is known to be done.
// CHECK-NEXT:      %[[IS_HELD:.*]] = arith.cmpi ne, %[[K]], %[[BEGIN]]
// CHECK-NEXT:      nvtile.sync warp
// CHECK-NEXT:      scf.if %[[IS_HELD]]
// CHECK-NEXT:        nvtile.barrier.arrive %[[HELD]]

// The last stage waits for itself again.
// CHECK:           %[[NEXT:.*]] = arith.select %{{.*}}, %{{.*}}, %[[SLOT]]
// CHECK-NEXT:      nvtile.barrier.wait %[[NEXT]] parity
// CHECK-NEXT:      %[[AHEAD:.*]] = nvtile.shared.load %[[NEXT]]
// CHECK-COUNT-2:   wgmma.commit pending 1
// CHECK-NEXT:      scf.yield %{{.*}}, %{{.*}}, %[[AHEAD]], %[[SLOT]]
// CHECK-NEXT:  }
// CHECK-NEXT:  wgmma.commit pending 0
// CHECK-NEXT:  %[[SUM:.*]] = wgmma.pin %[[END]]#0
// CHECK-NEXT:  nvtile.sync warp
// CHECK-NEXT:  scf.if %[[HAS_STAGES]]
// CHECK-NEXT:    nvtile.barrier.arrive %[[END]]#3
// CHECK:       "test.use"(%[[SUM]])
nvtile.kernel @three_batches [] #nvfp4.schedule<target = "sm_90a", stages = 3> with #wgmma.mma<nvfp4> {
  nvtile.role "mma" warps 0 to 8 {
    %zero, %y, %start, %parity, %i:3 = "test.inputs"() : () -> (!acc, i64, i32, i32, index, index, index)
    %sum:2 = scf.for %k = %i#0 to %i#1 step %i#2 iter_args(%acc = %zero, %slot = %start) -> (!acc, i32) {
      %next = arith.addi %slot, %start : i32
      nvtile.barrier.wait %slot parity %parity
      %x = nvtile.shared.load %slot : !x
      %one = wgmma.mma %acc, %x, %y : !acc, !x
      wgmma.commit pending 1
      %two = wgmma.mma %one, %x, %y : !acc, !x
      wgmma.commit pending 1
      %three = wgmma.mma %two, %x, %y : !acc, !x
      wgmma.commit pending 0
      nvtile.sync warp
      nvtile.barrier.arrive %slot
      scf.yield %three, %next : !acc, i32
    }
    "test.use"(%sum#0) : (!acc) -> ()
  }
}

// Holding both of two stages would leave none to load into.
// CHECK-LABEL: @short_ring
// CHECK:       scf.for
// CHECK-NEXT:    nvtile.barrier.wait
// CHECK:         wgmma.commit pending 0
// CHECK-NEXT:    nvtile.barrier.arrive
// CHECK-NEXT:    scf.yield
nvtile.kernel @short_ring [] #nvfp4.schedule<target = "sm_90a", stages = 2> with #wgmma.mma<nvfp4> {
  nvtile.role "mma" warps 0 to 8 {
    %zero, %slot, %i:3 = "test.inputs"() : () -> (!acc, i32, index, index, index)
    %sum = scf.for %k = %i#0 to %i#1 step %i#2 iter_args(%acc = %zero) -> !acc {
      nvtile.barrier.wait %slot parity %slot
      %next = "test.multiply"(%acc) : (!acc) -> !acc
      wgmma.commit pending 1
      wgmma.commit pending 1
      wgmma.commit pending 0
      nvtile.barrier.arrive %slot
      scf.yield %next : !acc
    }
  }
}
