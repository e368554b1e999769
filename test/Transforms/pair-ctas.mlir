// RUN: %opt --nvtile-pair-ctas %s > %t
// RUN: %in_cta(6) %t | %fold | FileCheck %s -DM=512 -DN=384
// RUN: %in_cta(7) %t | %fold | FileCheck %s -DM=640 -DN=480

!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
!x = tensor<256x256x!nvtile.value<nvfp4>>
!y = tensor<192x256x!nvtile.value<nvfp4>>
!s = tensor<256x16x!nvtile.scale<nvfp4>>
!sum = tensor<256x192xf32>

// The odd CTA takes the second half of everything but the N side's scales, which
// both need whole, and the accumulator's columns.
// CHECK-LABEL: @pair
// CHECK:       scf.for {{.*}} -> (tensor<128x192xf32>)
// CHECK-NEXT:    nvtile.load %{{.*}}[%c[[M]], %{{[^ ]*}}] : {{.*}} -> tensor<128x256x!nvtile.value<nvfp4>>
// CHECK-NEXT:    nvtile.load %{{.*}}[%c[[M]], %{{[^ ]*}}] : {{.*}} -> tensor<128x16x!nvtile.scale<nvfp4>>
// CHECK-NEXT:    nvtile.load %{{.*}}[%c[[N]], %{{[^ ]*}}] : {{.*}} -> tensor<96x256x!nvtile.value<nvfp4>>
// CHECK-NEXT:    nvtile.load %{{.*}}[%c384, %{{[^ ]*}}] multicast pair : {{.*}} -> tensor<256x16x!nvtile.scale<nvfp4>>
// CHECK-NEXT:    nvtile.mma pair
// CHECK:       nvtile.store %{{.*}}[%c[[M]], %c384] : tensor<128x192xf32>
// CHECK:       nvtile.store %{{.*}}[%c384, %c[[M]]] transposed : tensor<128x192xf32>
nvtile.kernel @pair [] #nvfp4.schedule<target = "sm_100a", cta_group = 2> with #tcgen05.mma<nvfp4> {
  %a, %s, %c, %i:3 = "test.inputs"() : () -> (!values, !scales, memref<?x?xf32>, index, index, index)
  %m = arith.constant 512 : index
  %n = arith.constant 384 : index
  %zero = arith.constant dense<0.0> : !sum
  %sum = scf.for %k = %i#0 to %i#1 step %i#2 iter_args(%acc = %zero) -> !sum {
    %x = nvtile.load %a[%m, %k] : !values -> !x
    %sx = nvtile.load %s[%m, %k] : !scales -> !s
    %y = nvtile.load %a[%n, %k] : !values -> !y
    %sy = nvtile.load %s[%n, %k] : !scales -> !s
    %next = nvtile.mma %acc, %x scale %sx, %y scale %sy : !sum, !x, !y scale !s, !s
    scf.yield %next : !sum
  }
  nvtile.store %sum to %c[%m, %n] : !sum -> memref<?x?xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
  nvtile.store %sum to %c[%n, %m] transposed : !sum -> memref<?x?xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
}
