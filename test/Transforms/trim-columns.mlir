// RUN: %opt --nvtile-trim-columns %s | FileCheck %s

!x = tensor<128x128x!nvtile.value<nvfp4>>
!sx = tensor<128x8x!nvtile.scale<nvfp4>>
!y = tensor<64x128x!nvtile.decoded<f16, quads>>
!w = tensor<128x128x!nvtile.decoded<f16, quads, exponent = -7>>
!acc = tensor<128x64xf32>

// The store is transposed, so the MMA's columns are the output's rows.
// CHECK-LABEL: @edge
// CHECK:       %[[ROW:.*]] = "test.row"
// CHECK:       %[[ROWS:.*]] = memref.dim %{{.*}}, %c0
// CHECK-NEXT:  %[[LIVE:.*]] = arith.subi %[[ROWS]], %[[ROW]]
// CHECK-NEXT:  scf.for
// CHECK:         nvtile.mma {{.*}} columns %[[LIVE]]
nvtile.kernel @edge [] #nvfp4.schedule<target = "sm_90a", column_step = 16> with #wgmma.mma<nvfp4> {
  %x, %sx, %y, %zero, %c, %i = "test.inputs"() : () -> (!x, !sx, !y, !acc, memref<?x?xf32>, index)
  %row = "test.row"() : () -> index
  %sum = scf.for %k = %i to %i step %i iter_args(%acc = %zero) -> !acc {
    %wx = nvtile.convert %x scale %sx : !x, !sx -> !w
    %next = nvtile.mma %acc, %wx, %y : !acc, !w, !y
    scf.yield %next : !acc
  }
  nvtile.store %sum to %c[%row, %i] transposed exponent -7 : !acc -> memref<?x?xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
}

// -----

nvtile.kernel @no_loop [] #nvfp4.schedule<target = "sm_90a", column_step = 16> with #wgmma.mma<nvfp4> {
  %sum, %c, %i = "test.inputs"() : () -> (tensor<128x64xf32>, memref<?x?xf32>, index)
  // expected-error @+1 {{expected its accumulators to come from a loop}}
  nvtile.store %sum to %c[%i, %i] : tensor<128x64xf32> -> memref<?x?xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
}
