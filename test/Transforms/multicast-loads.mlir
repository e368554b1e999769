// RUN: %opt --nvtile-multicast-loads %s | %in_cta(7) | %fold | FileCheck %s

!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
!x = tensor<128x256x!nvtile.value<nvfp4>>
!sx = tensor<128x16x!nvtile.scale<nvfp4>>
!sum = tensor<128x128xf32>

// CTA 7 is at (1, 3). The CTAs along N have the same rows, and so share lhs.
// CHECK-LABEL: @two_by_four
// CHECK:       scf.forall (%[[M0:.*]], %[[N0:.*]]) = (0, 0) to (1000, 1000) step (256, 512)
// CHECK-DAG:     %[[M:.*]] = arith.addi %[[M0]], %c128
// CHECK-DAG:     %[[N:.*]] = arith.addi %[[N0]], %c384
// CHECK-COUNT-2: nvtile.load %{{.*}}[%[[M]], %{{.*}}] multicast n :
// CHECK-COUNT-2: nvtile.load %{{.*}}[%[[N]], %{{.*}}] multicast m :
nvtile.kernel @two_by_four [] #nvfp4.schedule<target = "sm_100a", cluster = [2, 4]> with #tcgen05.mma<nvfp4> {
  %a, %s, %k, %acc = "test.inputs"() : () -> (!values, !scales, index, !sum)
  scf.forall (%m, %n) = (0, 0) to (1000, 1000) step (128, 128) {
    %x = nvtile.load %a[%m, %k] : !values -> !x
    %sx = nvtile.load %s[%m, %k] : !scales -> !sx
    %y = nvtile.load %a[%n, %k] : !values -> !x
    %sy = nvtile.load %s[%n, %k] : !scales -> !sx
    %sum = nvtile.mma %acc, %x scale %sx, %y scale %sy : !sum, !x, !x scale !sx, !sx
    "test.use"(%sum) : (!sum) -> ()
  }
}

// The cluster's axes are the MMA's, so with `swap` its M is the output's N.
// CHECK-LABEL: @swapped
// CHECK:       scf.forall (%[[L:.*]], %[[M:.*]], %[[N0:.*]]) = (0, 0, 0) to (3, 1000, 1000) step (1, 64, 256)
// CHECK-NEXT:    %[[N:.*]] = arith.addi %[[N0]], %c128
// CHECK-NEXT:    "test.tile"(%[[L]], %[[M]], %[[N]])
nvtile.kernel @swapped [] #nvfp4.schedule<target = "sm_100a", cluster = [2, 1], swap = true> {
  scf.forall (%l, %m, %n) = (0, 0, 0) to (3, 1000, 1000) step (1, 64, 128) {
    "test.tile"(%l, %m, %n) : (index, index, index) -> ()
  }
}
