// Five CTAs share four tiles of ten steps, from the last CTA to the first.

// DEFINE: %{in_five} = %in_grid(5) | %fold
// RUN: %opt --nvtile-stream-k %s > %t
// RUN: %in_cta(4) %t | %{in_five} | FileCheck %s --check-prefixes=CHECK,FIRST
// RUN: %in_cta(2) %t | %{in_five} | FileCheck %s --check-prefixes=CHECK,THIRD
// RUN: %in_cta(0) %t | %{in_five} | FileCheck %s --check-prefixes=CHECK,LAST

// Without partials, shares end where tiles do, so the first is empty.
// RUN: sed 's/<5x1280x/<0x1280x/' %s | %opt --nvtile-stream-k > %t
// RUN: %in_cta(4) %t | %{in_five} | FileCheck %s --check-prefix=EMPTY
// RUN: %in_cta(0) %t | %{in_five} | FileCheck %s --check-prefix=WHOLE --implicit-check-not=_over

!sum = tensor<128x8xf32>
!x = tensor<128x128xf4E2M1FN>
!s = tensor<128x8xf8E4M3FN>
!y = tensor<8x128xf16>
!partials = memref<5x1280xf32>

// The host counts eight tiles for each, so that it launches enough CTAs.
// CHECK-LABEL: @four_tiles
// CHECK-SAME:  tile = array<i64: 8, 16>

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

// EMPTY-LABEL: @four_tiles
// EMPTY-NOT:   nvtile.mma
// WHOLE:       %[[ALL:.*]] = scf.for %{{.*}} = %c0 to %c1280 step %c128
// WHOLE:       nvtile.store %[[ALL]] to %{{.*}}[%c0, %c384]
nvtile.kernel @four_tiles [!partials] #nvfp4.schedule<target = "sm_90a", tile = [128, 8, 128]> {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  %depth = arith.constant 1280 : index
  %partials = nvtile.operand 0 of %c0 : !partials
  %c, %zero = "test.inputs"() : () -> (memref<8x512xf32>, !sum)
  scf.forall (%m, %n) = (0, 0) to (8, 512) step (8, 128) {
    %sum = scf.for %k = %c0 to %depth step %c128 iter_args(%acc = %zero) -> !sum {
      %x, %s, %y = "test.load"(%k) : (index) -> (!x, !s, !y)
      %next = nvtile.mma %acc, %x scale %s, %y : !sum, !x, !s, !y
      scf.yield %next : !sum
    }
    nvtile.store %sum to %c[%m, %n] transposed partials(%partials : !partials)
        : !sum -> memref<8x512xf32> {
    ^bb0(%v: f32):
      nvtile.yield %v : f32
    }
  }
}

// -----

nvtile.kernel @no_loop [] #nvfp4.schedule<target = "sm_90a"> {
  %c, %i, %sum = "test.inputs"() : () -> (memref<?x?xf32>, index, tensor<128x128xf32>)
  // expected-error @+1 {{expected its accumulators to come from a loop of MMAs}}
  nvtile.store %sum to %c[%i, %i] partials(%c : memref<?x?xf32>)
      : tensor<128x128xf32> -> memref<?x?xf32> {
  ^bb0(%x: f32):
    nvtile.yield %x : f32
  }
}
