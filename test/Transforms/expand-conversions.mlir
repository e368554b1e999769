// RUN: %opt --nvtile-expand-conversions %s | %in_thread(365) | %fold | FileCheck %s

!wide = memref<16x256x!nvtile.decoded<f16, quads>, 3>
!reordered = memref<24x256x!nvtile.decoded<bf16, quads>, 3>

// Thread 365 is lane 13 of the last warp, which takes the second group of rows 8 to
// 15. It reads k = 160 to 191 of row 11, whose scales are in row 131 of the atoms.
// It names row 13 of the second matrix in each store.
// CHECK-LABEL: @packed
// CHECK:       nvtile.shared.load %c1504_i32 : vector<4xi32>
// CHECK-NEXT:  nvtile.shared.load %c2610_i32 : i16
// CHECK:       nvtile.store_matrices %{{.*}} to %c5824_i32 : vector<8xf16>
// CHECK-NEXT:  nvtile.store_matrices %{{.*}} to %c5760_i32
// CHECK-NEXT:  nvtile.store_matrices %{{.*}} to %c7872_i32
// CHECK-NEXT:  nvtile.store_matrices %{{.*}} to %c7808_i32
// CHECK-NOT:   nvtile.store_matrices
nvtile.kernel @packed [] #nvfp4.schedule<target = "sm_90a"> with #wgmma.mma<nvfp4> {
  %at = arith.constant 0 : i32
  %row = arith.constant 120 : index
  %y = nvtile.view %at : memref<16x256x!nvtile.value<nvfp4>, 3>
  %sy = nvtile.view %at : memref<256x16x!nvtile.scale<nvfp4>, 3>
  %wide = nvtile.view %at : !wide
  nvtile.convert %y scale %sy from %row into(%wide : !wide)
      : memref<16x256x!nvtile.value<nvfp4>, 3>, memref<256x16x!nvtile.scale<nvfp4>, 3>
}

// With 24 rows, that warp has no second turn. Wide values are only reordered.
// CHECK-LABEL:   @wide
// CHECK-COUNT-4: vector.shuffle {{.*}} [0, 4, 1, 5, 2, 6, 3, 7] : vector<8xbf16>
// CHECK-COUNT-4: nvtile.store_matrices
// CHECK-NOT:     nvtile.store_matrices
nvtile.kernel @wide [] #nvfp4.schedule<target = "sm_90a"> with #wgmma.mma<nvfp4> {
  %at = arith.constant 0 : i32
  %y = nvtile.view %at : memref<24x256xbf16, 3>
  %wide = nvtile.view %at : !reordered
  nvtile.convert %y into(%wide : !reordered) : memref<24x256xbf16, 3>
}
