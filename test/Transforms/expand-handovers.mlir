// RUN: %opt --nvtile-expand-handovers %s | %in_thread(5) | %fold | FileCheck %s

!sums = vector<16xf32>
!partials = memref<?x4352xf32>

// Two blocks of 16 columns travel column by column, so the dead half stays behind. The
// flag comes last.
// CHECK-LABEL: @gives_live_columns
// CHECK:       %[[FIRST:.*]] = vector.shuffle %{{.*}} [0, 1, 2, 3]
// CHECK:       llvm.store %[[FIRST]]
// CHECK:       %[[SECOND:.*]] = vector.shuffle %{{.*}} [8, 9, 10, 11]
// CHECK:       llvm.store %[[SECOND]]
// CHECK-NEXT:  llvm.store %c1_i32, %{{.*}} atomic syncscope("device") release
nvtile.kernel @gives_live_columns [] #nvfp4.schedule<target = "sm_90a", tile = [256, 16, 128]>
    with #wgmma.mma<nvfp4> {
  %sums, %partials, %cta = "test.inputs"() : () -> (!sums, !partials, index)
  %live = arith.constant 7 : index
  nvtile.hand_over %sums to %partials[%cta] columns %live : !partials, !sums
}

// CHECK-LABEL: @takes_and_clears
// CHECK:       scf.while
// CHECK-NEXT:    llvm.load %[[FLAG:.*]] atomic syncscope("device") acquire
// CHECK:         nvvm.vote.sync any
// CHECK-COUNT-4: llvm.load {{.*}} -> vector<4xf32>
// CHECK-NEXT:  llvm.store %c0_i32, %[[FLAG]] atomic syncscope("device") monotonic
// CHECK:       %[[PARTS:.*]] = vector.shuffle %{{.*}} [0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15]
// CHECK-NEXT:  %[[ALL:.*]] = arith.addf %{{.*}}, %[[PARTS]]
// CHECK-NEXT:  "test.use"(%[[ALL]])
nvtile.kernel @takes_and_clears [] #nvfp4.schedule<target = "sm_90a", tile = [256, 16, 128]>
    with #wgmma.mma<nvfp4> {
  %sums, %partials, %cta = "test.inputs"() : () -> (!sums, !partials, index)
  %all = nvtile.take_over %sums from %partials[%cta] : !partials, !sums
  "test.use"(%all) : (!sums) -> ()
}

// -----

nvtile.kernel @whole_tile [] #nvfp4.schedule<target = "sm_90a"> with #wgmma.mma<nvfp4> {
  %sums, %partials, %cta = "test.inputs"() : () -> (tensor<128x8xf32>, memref<?x?xf32>, index)
  // expected-error @+1 {{expected fragments as accumulators}}
  nvtile.hand_over %sums to %partials[%cta] : memref<?x?xf32>, tensor<128x8xf32>
}
