// RUN: %opt --nvtile-distribute-tiles %s | %in_cta(7) | %in_grid(100) | %fold | FileCheck %s

// Tile 7 of 5 x 4 is (2, 1) along M, and (1, 3) along N.
// CHECK-LABEL: @along_m
// CHECK:       "test.tile"(%c256, %c64)
nvtile.kernel @along_m [] #nvfp4.schedule<target = "sm_100a", raster = m> {
  scf.forall (%m, %n) = (0, 0) to (600, 200) step (128, 64) {
    "test.tile"(%m, %n) : (index, index) -> ()
  }
}

// CHECK-LABEL: @along_n
// CHECK:       "test.tile"(%c128, %c192)
nvtile.kernel @along_n [] #nvfp4.schedule<target = "sm_100a", raster = n> {
  scf.forall (%m, %n) = (0, 0) to (600, 200) step (128, 64) {
    "test.tile"(%m, %n) : (index, index) -> ()
  }
}

// The last band is narrower:  0 2 4
//                             1 3 5
//                             6 7 8
// CHECK-LABEL: @bands
// CHECK:       "test.tile"(%c256, %c64)
nvtile.kernel @bands [] #nvfp4.schedule<target = "sm_100a", raster = m, raster_band = 2> {
  scf.forall (%m, %n) = (0, 0) to (384, 192) step (128, 64) {
    "test.tile"(%m, %n) : (index, index) -> ()
  }
}

// CHECK-LABEL: @batch_is_slowest
// CHECK:       "test.tile"(%c1, %c128, %c64)
nvtile.kernel @batch_is_slowest [] #nvfp4.schedule<target = "sm_100a"> {
  scf.forall (%l, %m, %n) = (0, 0, 0) to (3, 256, 128) step (1, 128, 64) {
    "test.tile"(%l, %m, %n) : (index, index, index) -> ()
  }
}

// CTA 7 is in pair 3 of 50. It starts each problem where it overshot the last.
// CHECK-LABEL: @runs_on_across_problems
// CHECK:       scf.for {{.*}} iter_args(%[[FIRST:.*]] = %c3)
// CHECK:         %[[END:.*]] = scf.for %[[TILE:.*]] = %[[FIRST]] to %c64 step %c50 iter_args(%{{.*}} = %[[FIRST]])
// CHECK:           %[[NEXT:.*]] = arith.addi %[[TILE]], %c50
// CHECK:           scf.yield %[[NEXT]]
// CHECK:         %[[OVERSHOOT:.*]] = arith.subi %[[END]], %c64
// CHECK:         scf.yield %[[OVERSHOOT]]
nvtile.kernel @runs_on_across_problems [] #nvfp4.schedule<target = "sm_100a", cta_group = 2> {
  %i:3 = "test.bounds"() : () -> (index, index, index)
  scf.for %problem = %i#0 to %i#1 step %i#2 {
    scf.forall (%m, %n) = (0, 0) to (2048, 1024) step (256, 128) {
      "test.tile"(%m, %n) : (index, index) -> ()
    }
  }
}

// -----

// expected-error @+1 {{expected one 'scf.forall', but got 2}}
nvtile.kernel @two_grids [] #nvfp4.schedule<target = "sm_100a"> {
  scf.forall (%m, %n) in (2, 2) {}
  scf.forall (%m, %n) in (2, 2) {}
}

// -----

nvtile.kernel @one_dimension [] #nvfp4.schedule<target = "sm_100a"> {
  // expected-error @+1 {{expected no results, and two or three dimensions that start at 0 and have constant steps}}
  scf.forall (%m) in (2) {}
}

// -----

nvtile.kernel @in_a_branch [] #nvfp4.schedule<target = "sm_100a"> {
  %some = "test.condition"() : () -> i1
  // expected-error @+1 {{cannot carry state; only 'scf.for' can}}
  scf.if %some {
    scf.forall (%m, %n) in (2, 2) {}
  }
}
