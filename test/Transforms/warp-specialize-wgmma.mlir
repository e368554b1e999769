// RUN: %opt --nvtile-warp-specialize %s \
// RUN:   | FileCheck %s --implicit-check-not=nvtile.role --implicit-check-not=nvtile.mma \
// RUN:       --implicit-check-not=nvtile.store --implicit-check-not=nvtile.async_load

!x = memref<128x128x!nvtile.value<nvfp4>, 3>
!sx = memref<128x8x!nvtile.scale<nvfp4>, 3>
!y = memref<16x128x!nvtile.decoded<f16, quads>, 3>
!w = tensor<128x128x!nvtile.decoded<f16, quads, exponent = -7>>
!acc = tensor<128x16xf32>
!stages = !nvtile.ring<4 x [!x, !sx, !y], tma -> mma>

// Accumulators stay values, so the warps that multiply also store.
// CHECK-LABEL: nvtile.kernel @two_roles
// CHECK:       nvtile.role "load" warps 8 to 9
// CHECK:         nvtile.ring.acquire
// CHECK:         nvtile.async_load
// CHECK-NEXT:    nvtile.ring.commit
// CHECK-NEXT:    scf.yield
// CHECK:       nvtile.role "mma" warps 0 to 8
// CHECK:         %[[SUM:.*]] = scf.for
// CHECK-NEXT:      nvtile.ring.wait
// CHECK-NEXT:      nvtile.convert
// CHECK-NEXT:      %[[NEXT:.*]] = nvtile.mma
// CHECK-NEXT:      nvtile.ring.release
// CHECK-NEXT:      scf.yield %[[NEXT]]
// CHECK:         nvtile.store %[[SUM]]
nvtile.kernel @two_roles [] #nvfp4.schedule<target = "sm_90a"> with #wgmma.mma<nvfp4> {
  %in = nvtile.ring.create : !stages
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  %c1024 = arith.constant 1024 : index
  %zero = arith.constant dense<0.0> : !acc
  %a = nvtile.operand 0 of %c0 : memref<?x?xi8>
  %c = nvtile.operand 1 of %c0 : memref<?x?xf32>
  %sum = scf.for %k = %c0 to %c1024 step %c128 iter_args(%acc = %zero) -> !acc {
    %filling, %to:3 = nvtile.ring.acquire %in : !stages
    %full = nvtile.ring.barrier %filling
    nvtile.async_load %a[%c0, %k] into %to#0 signal %full : memref<?x?xi8> -> !x
    nvtile.ring.commit %filling
    %reading, %x, %sx, %y = nvtile.ring.wait %in : !stages
    %wx = nvtile.convert %x scale %sx : !x, !sx -> !w
    %next = nvtile.mma %acc, %wx, %y : !acc, !w, !y
    nvtile.ring.release %reading
    scf.yield %next : !acc
  }
  nvtile.store %sum to %c[%c0, %c0] transposed exponent -7 : !acc -> memref<?x?xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
}
