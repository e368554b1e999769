// RUN: %opt --nvtile-pipeline-loads %s | FileCheck %s

!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
!x = tensor<128x256x!nvtile.value<nvfp4>>
!sx = tensor<128x16x!nvtile.scale<nvfp4>>
!sum = tensor<128x128xf32>

// A pair shares every ring of its MMAs, so only `n` is named among the peers.
// CHECK-LABEL: @one_slot_for_each_step
// CHECK-NEXT:  %[[RING:.*]] = nvtile.ring.create peers n :
// CHECK-SAME:    !nvtile.ring<5 x [memref<128x256x!nvtile.value<nvfp4>, 3>, memref<128x16x!nvtile.scale<nvfp4>, 3>], tma -> async_mma>
// CHECK:       scf.for %[[K:[^ ]*]] =
// CHECK-NEXT:    %[[FILL:.*]], %[[TO:.*]]:2 = nvtile.ring.acquire %[[RING]]
// CHECK-NEXT:    %[[FULL:.*]] = nvtile.ring.barrier %[[FILL]]
// CHECK-NEXT:    nvtile.async_load %{{.*}}, %[[K]]] multicast n cache evict_last into %[[TO]]#0 signal %[[FULL]]
// CHECK-NEXT:    nvtile.async_load %{{.*}}, %[[K]]] multicast pair into %[[TO]]#1 signal %[[FULL]]
// CHECK-NEXT:    nvtile.ring.commit %[[FILL]]
// CHECK-NEXT:    %[[READ:.*]], %[[FROM:.*]]:2 = nvtile.ring.wait %[[RING]]
// CHECK-NEXT:    nvtile.mma %{{.*}}, %[[FROM]]#0 scale %[[FROM]]#1, %[[FROM]]#0 scale %[[FROM]]#1
// CHECK-NEXT:    nvtile.ring.release %[[READ]]
// CHECK-NEXT:    scf.yield
nvtile.kernel @one_slot_for_each_step [] #nvfp4.schedule<target = "sm_100a", stages = 5> with #tcgen05.mma<nvfp4> {
  %a, %s, %zero, %m, %i:3 = "test.inputs"() : () -> (!values, !scales, !sum, index, index, index, index)
  %sum = scf.for %k = %i#0 to %i#1 step %i#2 iter_args(%acc = %zero) -> !sum {
    %x = nvtile.load %a[%m, %k] multicast n cache evict_last : !values -> !x
    %sx = nvtile.load %s[%m, %k] multicast pair : !scales -> !sx
    %next = nvtile.mma %acc, %x scale %sx, %x scale %sx : !sum, !x, !x scale !sx, !sx
    scf.yield %next : !sum
  }
}
