// RUN: %opt --nvtile-place-accumulators %s | %fold | FileCheck %s

!x = memref<128x256x!nvtile.value<nvfp4>, 3>
!sx = memref<128x16x!nvtile.scale<nvfp4>, 3>
!sum = tensor<128x128xf32>

// The first step overwrites. With no step at all, the store must not read.
// CHECK-LABEL: @double_buffered
// CHECK:       %[[RING:.*]] = nvtile.ring.create : !nvtile.ring<2 x [memref<128x128xf32, 6>], async_mma -> threads>
// CHECK:       %[[FILL:.*]], %[[ACC:.*]] = nvtile.ring.acquire %[[RING]]
// CHECK:       %[[K:.*]]:3 = "test.bounds"
// CHECK:       %[[ANY:.*]] = arith.cmpi slt, %[[K]]#0, %[[K]]#1
// CHECK:       scf.for %[[STEP:.*]] = %[[K]]#0 to %[[K]]#1 step %[[K]]#2 {
// CHECK-NEXT:    %[[LATER:.*]] = arith.cmpi ne, %[[K]]#0, %[[STEP]]
// CHECK-NEXT:    nvtile.async_mma %[[ACC]], {{.*}} depth %[[STEP]] accumulate %[[LATER]]
// CHECK-NEXT:  }
// CHECK-NEXT:  nvtile.ring.commit %[[FILL]]
// CHECK-NEXT:  %[[READ:.*]], %[[SUM:.*]] = nvtile.ring.wait %[[RING]]
// CHECK-NEXT:  nvtile.store %[[SUM]] if %[[ANY]] to
// CHECK:       nvtile.ring.release %[[READ]]
nvtile.kernel @double_buffered [] #nvfp4.schedule<target = "sm_100a", accumulators = 2> with #tcgen05.mma<nvfp4> {
  scf.forall (%m, %n) in (2, 2) {
    %x, %sx, %c = "test.inputs"() : () -> (!x, !sx, memref<?x?xf32>)
    %i:3 = "test.bounds"() : () -> (index, index, index)
    %zero = arith.constant dense<0.0> : !sum
    %sum = scf.for %k = %i#0 to %i#1 step %i#2 iter_args(%acc = %zero) -> !sum {
      %next = nvtile.mma %acc, %x scale %sx, %x scale %sx depth %k : !sum, !x, !x scale !sx, !sx
      scf.yield %next : !sum
    }
    nvtile.store %sum to %c[%m, %n] : !sum -> memref<?x?xf32> {
    ^bb0(%v: f32):
      nvtile.yield %v : f32
    }
  }
}

// Two sets of 256 columns and 48 of scales are 48 too many: two chunks of 32.
// CHECK-LABEL: @overlapped
// CHECK:       nvtile.ring.create overlap 64 :
// CHECK-SAME:    !nvtile.ring<1 x [memref<128x128xf32, 6>, memref<128x128xf32, 6>], async_mma -> threads>
// CHECK:       %{{.*}}, %[[ACCS:.*]]:2 = nvtile.ring.acquire
// CHECK:       nvtile.async_mma %[[ACCS]]#0, {{.*}} accumulate %false
// CHECK-NEXT:  nvtile.async_mma %[[ACCS]]#1, {{.*}} accumulate %false
// CHECK-NEXT:  nvtile.async_mma %[[ACCS]]#1, {{.*}} accumulate %true
nvtile.kernel @overlapped [] #nvfp4.schedule<target = "sm_100a", tile = [128, 128, 256],
    accumulators = 2, epilogue_columns = 32> with #tcgen05.mma<nvfp4> {
  scf.forall (%m, %n) in (2, 2) {
    %x, %sx, %c = "test.inputs"() : () -> (!x, !sx, memref<?x?xf32>)
    %zero = arith.constant dense<0.0> : !sum
    %once = nvtile.mma %zero, %x scale %sx, %x scale %sx : !sum, !x, !x scale !sx, !sx
    %first = nvtile.mma %zero, %x scale %sx, %x scale %sx : !sum, !x, !x scale !sx, !sx
    %twice = nvtile.mma %first, %x scale %sx, %x scale %sx : !sum, !x, !x scale !sx, !sx
    nvtile.store %once, %twice to %c[%m, %n] : !sum, !sum -> memref<?x?xf32> {
    ^bb0(%v: f32, %w: f32):
      nvtile.yield %v : f32
    }
  }
}

// -----

nvtile.kernel @not_from_zero [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  %c, %i = "test.inputs"() : () -> (memref<?x?xf32>, index)
  %ones = arith.constant dense<1.0> : tensor<128x128xf32>
  // expected-error @+1 {{expected accumulators that start at zero and pass only through 'nvtile.mma' and 'scf.for'}}
  nvtile.store %ones to %c[%i, %i] : tensor<128x128xf32> -> memref<?x?xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
}
