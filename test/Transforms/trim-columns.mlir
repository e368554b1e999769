// RUN: %opt --nvtile-trim-columns %s | FileCheck %s

!x = tensor<128x128xf4E2M1FN>
!sx = tensor<128x8xf8E4M3FN>
!y = tensor<64x128xf16>
!acc = tensor<128x64xf32>

// The store is transposed, so the MMA's columns are the output's rows.
// CHECK-LABEL: @edge
// CHECK:       %[[ROW:.*]] = "test.row"
// CHECK:       %[[ROWS:.*]] = memref.dim %{{.*}}, %c0
// CHECK-NEXT:  %[[LIVE:.*]] = arith.subi %[[ROWS]], %[[ROW]]
// CHECK-NEXT:  scf.for
// CHECK-NEXT:    nvtile.mma {{.*}} columns %[[LIVE]]
nvtile.kernel @edge [] #nvfp4.schedule<target = "sm_90a", column_step = 16> {
  %x, %sx, %y, %zero, %c, %i = "test.inputs"() : () -> (!x, !sx, !y, !acc, memref<?x?xf32>, index)
  %row = "test.row"() : () -> index
  %sum = scf.for %k = %i to %i step %i iter_args(%acc = %zero) -> !acc {
    %next = nvtile.mma %acc, %x scale %sx, %y : !acc, !x, !sx, !y
    scf.yield %next : !acc
  }
  nvtile.store %sum to %c[%row, %i] transposed : !acc -> memref<?x?xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
}

// -----

nvtile.kernel @no_loop [] #nvfp4.schedule<target = "sm_90a", column_step = 16> {
  %sum, %c, %i = "test.inputs"() : () -> (tensor<128x64xf32>, memref<?x?xf32>, index)
  // expected-error @+1 {{expected its accumulators to come from a loop}}
  nvtile.store %sum to %c[%i, %i] : tensor<128x64xf32> -> memref<?x?xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
}
