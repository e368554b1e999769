// RUN: %opt --nvtile-tile %s | %fold | FileCheck %s --check-prefix=WHOLE
// RUN: %opt --pass-pipeline='builtin.module(nvtile-tile,any(any(nvtile-tile-conversions)))' %s \
// RUN:   | %in_thread(43) | %fold | FileCheck %s

#s = #nvfp4.schedule<target = "sm_90a", tile = [128, 16, 128]>
!a = memref<4x96xi8>
!sa = memref<1x3x32x4x4xf8E4M3FN>
!b = memref<300x96xi8>
!sb = memref<3x3x32x4x4xf8E4M3FN>

// One kernel widens lhs into scratch, whose K = 192 is padded to whole groups.
// The other reads that as four panels of 4 x 64.
// CHECK-LABEL: func @quantized
// CHECK:         %[[WIDE:.*]] = nvtile.scratch() : memref<4x256xf16>
// CHECK-NEXT:    %[[PANELS:.*]] = memref.reinterpret_cast %[[WIDE]] to offset: [0], sizes: [16, 64]
// CHECK-NEXT:    nvtile.launch @nvfp4_kernels::@nvfp4_widen(%arg0, %arg1, %[[WIDE]]) extents(%c4, %c256) stream(%arg5)
// CHECK-NEXT:    nvtile.launch @nvfp4_kernels::@nvfp4_matmul(%[[PANELS]], %arg2, %arg3, %arg4) extents(%c4, %c300) stream(%arg5)
// CHECK:       gpu.module @nvfp4_kernels [#nvvm.target<{{.*}}chip = "sm_90a"

// WHOLE: nvtile.convert %{{.*}} scale %{{.*}} into(%{{.*}} : memref<4x256x!nvtile.decoded<f16, quads>>)

// Thread 43 writes the odd pairs among positions 160 to 191 of row 1, in the third
// panel. They are from the words at k = 136 and 168, and zeros for those at 200 and 232.
// CHECK:       nvtile.kernel @nvfp4_widen
// CHECK:         llvm.getelementptr %{{.*}}[164]
// CHECK:         llvm.getelementptr %{{.*}}[1040]
// CHECK:         nvtile.unpack_values %{{.*}} : vector<8xf16>
// CHECK:         llvm.getelementptr %{{.*}}[180]
// CHECK:         llvm.getelementptr %{{.*}}[1042]
// CHECK:         nvtile.unpack_values
// CHECK-NOT:     nvtile.unpack_values
// CHECK:         %[[TO:.*]] = llvm.getelementptr %{{.*}}[616]
// CHECK-NEXT:    llvm.store %{{.*}}, %[[TO]] : vector<8xf16>
// CHECK:         %[[TO:.*]] = llvm.getelementptr %{{.*}}[632]
// CHECK-NEXT:    llvm.store %{{.*}}, %[[TO]] : vector<8xf16>

// Weights are the MMA's M side, and the widened operand has no scales.
// CHECK:       nvtile.kernel @nvfp4_matmul
// CHECK:         %[[SUM:.*]] = scf.for %[[K:.*]] = %c0 to %c192 step %c128
// CHECK-DAG:       %[[X:.*]] = nvtile.load {{.*}} panel_rows %c4 : {{.*}} -> tensor<16x128x!nvtile.decoded<f16, quads>>
// CHECK-DAG:       %[[Y:.*]] = nvtile.load {{.*}} -> tensor<128x128x!nvtile.value<nvfp4>>
// CHECK-DAG:       %[[SY:.*]] = nvtile.load {{.*}} -> tensor<128x8x!nvtile.scale<nvfp4>>
// CHECK:           %[[W:.*]] = nvtile.convert %[[Y]] scale %[[SY]] depth {{.*}}<f16, quads, exponent = -7>
// CHECK-NEXT:      nvtile.mma %{{.*}}, %[[W]], %[[X]]
// CHECK:         nvtile.store %[[SUM]] to {{.*}} transposed exponent -7 : tensor<128x16xf32>
func.func @quantized(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: memref<4x300xf16>, %stream: i64) {
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb)
      outs(%c : memref<4x300xf16>) stream(%stream) {schedule = #s}
  return
}

// -----

#s = #nvfp4.schedule<target = "sm_90a", tile = [128, 16, 128]>
!b = memref<300x?xi8>
!sb = memref<3x?x32x4x4xf8E4M3FN>

// A 16-bit lhs keeps its type. It is only reordered and padded.
// CHECK-LABEL: func @wide
// CHECK:         %[[ROWS:.*]] = memref.dim %arg0, %c0
// CHECK:         %[[PADDED:.*]] = arith.muli %{{.*}}, %c128
// CHECK-NEXT:    %[[WIDE:.*]] = nvtile.scratch(%[[ROWS]], %[[PADDED]]) : memref<?x?xbf16>
// CHECK:         %[[PANELS:.*]] = memref.reinterpret_cast %[[WIDE]] {{.*}} to memref<?x64xbf16
// CHECK-NEXT:    nvtile.launch @nvfp4_kernels::@nvfp4_widen(%arg0, %[[WIDE]])
// CHECK:         nvtile.launch @nvfp4_kernels::@nvfp4_matmul(%[[PANELS]], %arg1, %arg2, %arg3)
// CHECK:       nvtile.kernel @nvfp4_widen
// CHECK-NOT:     nvtile.unpack
// CHECK:       nvtile.kernel @nvfp4_matmul
// CHECK:         nvtile.load {{.*}} -> tensor<16x128x!nvtile.decoded<bf16, quads>>
func.func @wide(%a: memref<?x?xbf16>, %b: !b, %sb: !sb, %c: memref<?x300xf16>) {
  nvfp4.matmul lhs(%a : memref<?x?xbf16>) rhs(%b, %sb : !b, !sb)
      outs(%c : memref<?x300xf16>) {schedule = #s}
  return
}
