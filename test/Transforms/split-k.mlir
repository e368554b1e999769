// RUN: %opt --nvtile-split-k %s > %t
// RUN: %in_cta(0) %t | %fold | FileCheck %s -DBEGIN=0 -DEND=512
// RUN: %in_cta(1) %t | %fold | FileCheck %s -DBEGIN=0 -DEND=512
// RUN: %in_cta(2) %t | %fold | FileCheck %s -DBEGIN=512 -DEND=1280
// RUN: %in_cta(4) %t | %fold | FileCheck %s -DBEGIN=1280 -DEND=1792
// RUN: %in_cta(15) %t | %fold | FileCheck %s -DBEGIN=1792 -DEND=2560

!sum = tensor<128x128xf32>

// Four pairs divide ten K tiles, the last of them partial, as 2 + 3 + 2 + 3.
// CHECK-LABEL: @ten_tiles
// CHECK:       %[[SUM:.*]] = scf.for %{{.*}} = %c[[BEGIN]] to %c[[END]] step %c256
// CHECK:       nvtile.store split %[[SUM]]
nvtile.kernel @ten_tiles [] #nvfp4.schedule<target = "sm_100a", cta_group = 2, split_k = 4> with #tcgen05.mma<nvfp4> {
  %c0 = arith.constant 0 : index
  %c256 = arith.constant 256 : index
  %depth = arith.constant 2336 : index
  %c, %zero = "test.inputs"() : () -> (memref<?x?xf32>, !sum)
  %sum = scf.for %k = %c0 to %depth step %c256 iter_args(%acc = %zero) -> !sum {
    %next = "test.step"(%acc, %k) : (!sum, index) -> !sum
    scf.yield %next : !sum
  }
  nvtile.store %sum to %c[%c0, %c0] : !sum -> memref<?x?xf32> {
  ^bb0(%x: f32):
    nvtile.yield %x : f32
  }
}

// -----

nvtile.kernel @no_loop [] #nvfp4.schedule<target = "sm_100a", split_k = 2> with #tcgen05.mma<nvfp4> {
  %c, %i, %sum = "test.inputs"() : () -> (memref<?x?xf32>, index, tensor<128x128xf32>)
  // expected-error @+1 {{expected its accumulators to come from a loop}}
  nvtile.store %sum to %c[%i, %i] : tensor<128x128xf32> -> memref<?x?xf32> {
  ^bb0(%x: f32):
    nvtile.yield %x : f32
  }
}
