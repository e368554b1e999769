// Five CTAs share four tiles of ten steps, from the last CTA to the first.

// DEFINE: %{in_five} = %in_grid(5) | %fold
// RUN: %opt --nvtile-stream-k %s > %t
// RUN: %in_cta(4) %t | %{in_five} | FileCheck %s --check-prefixes=CHECK,FIRST
// RUN: %in_cta(2) %t | %{in_five} | FileCheck %s --check-prefixes=CHECK,THIRD
// RUN: %in_cta(0) %t | %{in_five} | FileCheck %s --check-prefixes=CHECK,LAST

!sum = tensor<128x8xf32>
!x = tensor<128x128x!nvtile.value<nvfp4>>
!sx = tensor<128x8x!nvtile.scale<nvfp4>>
!y = tensor<8x128x!nvtile.decoded<f16, quads>>
!w = tensor<128x128x!nvtile.decoded<f16, quads, exponent = -7>>
!partials = memref<5x1280xf32>

// CHECK-LABEL: @four_tiles

// FIRST:       %[[OWN:.*]] = scf.for %{{.*}} = %c256 to %c1280 step %c128
// FIRST:       %[[ALL:.*]] = nvtile.take_over %[[OWN]] from %{{.*}}[%c3]
// FIRST-NEXT:  nvtile.store %[[ALL]] to %{{.*}}[%c0, %c0]

// THIRD:       scf.for %{{.*}} = %c1 to %c3 step %c1
// THIRD:         %[[PART:.*]] = scf.for
// THIRD:         scf.if
// THIRD:           nvtile.take_over
// THIRD:           nvtile.store
// THIRD:         } else {
// THIRD-NEXT:      nvtile.hand_over %[[PART]] to %{{.*}}[%c2]

// LAST:        %[[PART:.*]] = scf.for %{{.*}} = %c0 to %c1024 step %c128
// LAST:        nvtile.hand_over %[[PART]] to %{{.*}}[%c0]
// LAST-NOT:    nvtile.store
nvtile.kernel @four_tiles [!partials] #nvfp4.schedule<target = "sm_90a", tile = [128, 8, 128]>
    with #wgmma.mma<nvfp4> {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  %depth = arith.constant 1280 : index
  %partials = nvtile.operand 0 of %c0 : !partials
  %c, %zero = "test.inputs"() : () -> (memref<8x512xf32>, !sum)
  scf.forall (%m, %n) = (0, 0) to (8, 512) step (8, 128) {
    %sum = scf.for %k = %c0 to %depth step %c128 iter_args(%acc = %zero) -> !sum {
      %x, %s, %y = "test.load"(%k) : (index) -> (!x, !sx, !y)
      %wx = nvtile.convert %x scale %s : !x, !sx -> !w
      %next = nvtile.mma %acc, %wx, %y : !sum, !w, !y
      scf.yield %next : !sum
    }
    nvtile.store %sum to %c[%m, %n] transposed exponent -7 partials(%partials : !partials)
        : !sum -> memref<8x512xf32> {
    ^bb0(%v: f32):
      nvtile.yield %v : f32
    }
  }
}

// -----

nvtile.kernel @no_loop [] #nvfp4.schedule<target = "sm_90a"> with #wgmma.mma<nvfp4> {
  %c, %i, %sum = "test.inputs"() : () -> (memref<?x?xf32>, index, tensor<128x128xf32>)
  // expected-error @+1 {{expected its accumulators to come from a loop of MMAs}}
  nvtile.store %sum to %c[%i, %i] partials(%c : memref<?x?xf32>)
      : tensor<128x128xf32> -> memref<?x?xf32> {
  ^bb0(%x: f32):
    nvtile.yield %x : f32
  }
}
