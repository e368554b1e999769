// RUN: %opt --nvtile-widen-tiles %s | FileCheck %s
// RUN: %opt --nvtile-widen-tiles --nvtile-pipeline-loads --nvtile-warp-specialize %s \
// RUN:   | FileCheck %s --check-prefix=ROLES

!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
!x = tensor<128x128xf4E2M1FN>
!y = tensor<16x128xf4E2M1FN>
!s = tensor<128x8xf8E4M3FN>
!acc = tensor<128x16xf32>

// Two products share one widened tile.
// CHECK-LABEL: @packed
// CHECK:       %[[WIDE:.*]] = nvtile.widen %{{.*}} scale %{{.*}} from %[[I:.*]] depth %[[I]] {{.*}} -> tensor<16x128xf16>
// CHECK-NEXT:  nvtile.mma {{.*}}, %[[WIDE]] depth %[[I]] :
// CHECK-NEXT:  nvtile.mma {{.*}}, %[[WIDE]] depth %[[I]] :

// It passes through two rings, and the weights through a third.
// ROLES-LABEL: @packed
// ROLES-NEXT:  %[[PACKED:.*]] = nvtile.ring.create : !nvtile.ring<3 x {{.*}}, tma -> widen>
// ROLES-NEXT:  %[[WEIGHTS:.*]] = nvtile.ring.create : !nvtile.ring<3 x {{.*}}, tma -> wgmma>
// ROLES-NEXT:  %[[WIDE:.*]] = nvtile.ring.create : !nvtile.ring<2 x [memref<16x128xf16, 3>], widen -> wgmma>
// ROLES:       nvtile.role "load" warps 12 to 13
// ROLES:         nvtile.ring.acquire %[[PACKED]]
// ROLES:         nvtile.ring.acquire %[[WEIGHTS]]
// ROLES:       nvtile.role "widen" warps 8 to 12
// ROLES:         nvtile.ring.wait %[[PACKED]]
// ROLES-NEXT:    nvtile.ring.acquire %[[WIDE]]
// ROLES-NEXT:    nvtile.widen_into
// ROLES-NEXT:    nvtile.ring.commit
// ROLES-NEXT:    nvtile.ring.release
// ROLES:       nvtile.role "mma" warps 0 to 8
// ROLES:         nvtile.ring.wait %[[WEIGHTS]]
// ROLES-NEXT:    nvtile.ring.wait %[[WIDE]]
// ROLES-NEXT:    nvtile.mma
nvtile.kernel @packed [] #nvfp4.schedule<target = "sm_90a", stages = 3, widen_in_kernel = true> {
  %i = arith.constant 16 : index
  %zero = arith.constant dense<0.0> : !acc
  %a = nvtile.operand 0 of %i : !values
  %sa = nvtile.operand 1 of %i : !scales
  %c = nvtile.operand 2 of %i : memref<?x?xf32>
  %y = nvtile.load %a[%i, %i] : !values -> !y
  %sy = nvtile.load %sa[%i, %i] : !scales -> !s
  %x = nvtile.load %a[%i, %i] : !values -> !x
  %sx = nvtile.load %sa[%i, %i] : !scales -> !s
  %first = nvtile.mma %zero, %x scale %sx, %y scale %sy from %i depth %i : !acc, !x, !s, !y, !s
  %second = nvtile.mma %first, %x scale %sx, %y scale %sy from %i depth %i : !acc, !x, !s, !y, !s
  nvtile.store %second to %c[%i, %i] transposed : !acc -> memref<?x?xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
}
