// RUN: %opt --nvtile-pipeline-loads --nvtile-warp-specialize %s | FileCheck %s

!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
!x = tensor<128x128x!nvtile.value<nvfp4>>
!y = tensor<16x128x!nvtile.value<nvfp4>>
!s = tensor<128x8x!nvtile.scale<nvfp4>>
!wide = tensor<16x128x!nvtile.decoded<f16, quads>>
!w = tensor<128x128x!nvtile.decoded<f16, quads, exponent = -7>>
!acc = tensor<128x16xf32>

// The N side passes through two rings, and the weights through a third.
// CHECK-LABEL: @packed
// CHECK-NEXT:  %[[PACKED:.*]] = nvtile.ring.create : !nvtile.ring<3 x {{.*}}, tma -> convert>
// CHECK-NEXT:  %[[WEIGHTS:.*]] = nvtile.ring.create : !nvtile.ring<3 x {{.*}}, tma -> mma>
// CHECK-NEXT:  %[[WIDE:.*]] = nvtile.ring.create : !nvtile.ring<2 x {{.*}}, convert -> mma>
// CHECK:       nvtile.role "load" warps 12 to 13
// CHECK:         nvtile.ring.acquire %[[PACKED]]
// CHECK:         nvtile.ring.acquire %[[WEIGHTS]]
// CHECK:       nvtile.role "convert" warps 8 to 12
// CHECK:         nvtile.ring.wait %[[PACKED]]
// CHECK-NEXT:    nvtile.ring.acquire %[[WIDE]]
// CHECK-NEXT:    nvtile.convert {{.*}} into(
// CHECK-NEXT:    nvtile.ring.commit
// CHECK-NEXT:    nvtile.ring.release
// CHECK:       nvtile.role "mma" warps 0 to 8
// CHECK:         nvtile.ring.wait %[[WEIGHTS]]
// CHECK:         nvtile.ring.wait %[[WIDE]]
// CHECK:         nvtile.mma
nvtile.kernel @packed [] #nvfp4.schedule<target = "sm_90a", stages = 3, widen_in_kernel = true>
    with #wgmma.mma<nvfp4> {
  %i = arith.constant 16 : index
  %zero = arith.constant dense<0.0> : !acc
  %a = nvtile.operand 0 of %i : !values
  %sa = nvtile.operand 1 of %i : !scales
  %c = nvtile.operand 2 of %i : memref<?x?xf32>
  %y = nvtile.load %a[%i, %i] : !values -> !y
  %sy = nvtile.load %sa[%i, %i] : !scales -> !s
  %x = nvtile.load %a[%i, %i] : !values -> !x
  %sx = nvtile.load %sa[%i, %i] : !scales -> !s
  %w = nvtile.convert %x scale %sx depth %i : !x, !s -> !w
  %wide = nvtile.convert %y scale %sy from %i depth %i : !y, !s -> !wide
  %first = nvtile.mma %zero, %w, %wide depth %i : !acc, !w, !wide
  %second = nvtile.mma %first, %w, %wide depth %i : !acc, !w, !wide
  nvtile.store %second to %c[%i, %i] transposed exponent -7 : !acc -> memref<?x?xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
}
