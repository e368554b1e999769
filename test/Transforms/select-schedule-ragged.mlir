// RUN: %opt --nvfp4-select-schedule=target=sm_90a %s | %fold | FileCheck %s

!a = memref<?x2048xbf16>
!w = memref<256x7168x1024xi8>
!sw = memref<256x56x32x32x4x4xf8E4M3FN>
!c = memref<?x7168xbf16>

// Up to two rows for each of 256 experts, tiles have few rows. At the other
// end, they have many.
// CHECK-LABEL: func @by_rows_of_an_expert
// CHECK:         %[[IS_SMALL:.*]] = arith.cmpi slt, %{{.*}}, %c513
// CHECK-NEXT:    scf.if %[[IS_SMALL]]
// CHECK-NEXT:      nvfp4.ragged_matmul {{.*}}tile = [{{[0-9]+}}, {{8|16}}, {{.*}}raster = n
// CHECK:           nvfp4.ragged_matmul {{.*}}tile = [{{[0-9]+}}, {{[0-9][0-9][0-9]}},
func.func @by_rows_of_an_expert(%a: !a, %w: !w, %sw: !sw, %o: memref<257xi32>, %c: !c) {
  nvfp4.ragged_matmul lhs(%a : !a) rhs(%w, %sw : !w, !sw)
      offsets(%o : memref<257xi32>) outs(%c : !c)
  return
}
