// RUN: %opt --nvtile-expand-chunks %s | %in_thread(70) | %fold | FileCheck %s

// Four columns of all rows lie together: columns 8 and 12 of row 70 are at
// (2 x 128 + 70) x 16 and 2048 bytes further.
// CHECK-LABEL: @shared_memory
// CHECK:       nvtile.shared.load %c5216_i32 : vector<4xf32>
// CHECK:       nvtile.shared.load %c7264_i32 : vector<4xf32>
// CHECK:       %[[FIRST:.*]] = nvtile.map %c5216_i32 to %c3
// CHECK:       %[[FULL:.*]] = nvtile.map %c0_i32 to %c3
// CHECK:       nvtile.async_store %{{.*}} to %[[FIRST]] signal %[[FULL]] : vector<4xf32>
// CHECK:       %[[SECOND:.*]] = arith.addi %[[FIRST]], %c2048_i32
// CHECK:       nvtile.async_store %{{.*}} to %[[SECOND]] signal %[[FULL]] : vector<4xf32>
nvtile.kernel @shared_memory [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  %column = arith.constant 8 : index
  %rank = arith.constant 3 : index
  %c0 = arith.constant 0 : i32
  %inbox = nvtile.view %c0 : memref<128x64xf32, 3>
  %x = nvtile.read_chunk %inbox[%column] : memref<128x64xf32, 3> -> vector<8xf32>
  nvtile.send_chunk %x to %inbox[%column] in %rank signal %c0 : vector<8xf32> -> memref<128x64xf32, 3>
}

// The offset, 70 x 2^26 + 16, needs 64 bits. The address decides the width.
// CHECK-LABEL: @along_a_row
// CHECK:         %[[FIRST:.*]] = llvm.getelementptr %{{.*}}[%c4697620496_i64] : {{.*}}, f16
// CHECK:         %[[ADDRESS:.*]] = llvm.ptrtoint %[[FIRST]]
// CHECK:         arith.remui %[[ADDRESS]], %c32_i64
// CHECK:         llvm.store {{.*}} {alignment = 32 : i64} : vector<16xf16>
// CHECK:         arith.remui %[[ADDRESS]], %c16_i64
// CHECK-COUNT-2: llvm.store {{.*}} {alignment = 16 : i64} : vector<8xf16>
// CHECK-COUNT-16: llvm.store {{.*}} {alignment = 2 : i64} : f16
// CHECK-NOT:     llvm.store
nvtile.kernel @along_a_row [] #nvfp4.schedule<target = "sm_100a"> {
  %x, %c = "test.inputs"() : () -> (vector<16xf16>, memref<128x67108864xf16>)
  %m = arith.constant 70 : index
  %n = arith.constant 16 : index
  nvtile.store_vector %x to %c[%m, %n] : vector<16xf16> -> memref<128x67108864xf16>
}

// Three columns are left in row 70, and there is no row 86.
// CHECK-LABEL: @edges
// CHECK-COUNT-3: llvm.store {{.*}} : f16
// CHECK-NOT:     llvm.store
nvtile.kernel @edges [] #nvfp4.schedule<target = "sm_100a"> {
  %x, %c = "test.inputs"() : () -> (vector<16xf16>, memref<86x19xf16>)
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %c70 = arith.constant 70 : index
  %c86 = arith.constant 86 : index
  nvtile.store_vector %x to %c[%c70, %c16] : vector<16xf16> -> memref<86x19xf16>
  nvtile.store_vector %x to %c[%c86, %c0] : vector<16xf16> -> memref<86x19xf16>
}

// The thread has column 70, of which the output has two rows.
// CHECK-LABEL: @down_a_column
// CHECK:       %[[FIRST:.*]] = llvm.getelementptr %{{.*}}[70]
// CHECK:       llvm.store {{.*}} : f32
// CHECK:       %[[SECOND:.*]] = llvm.getelementptr %[[FIRST]][100]
// CHECK:       llvm.store %{{.*}}, %[[SECOND]] {{.*}} : f32
// CHECK-NOT:   llvm.store
nvtile.kernel @down_a_column [] #nvfp4.schedule<target = "sm_100a"> {
  %x, %c = "test.inputs"() : () -> (vector<8xf32>, memref<2x100xf32>)
  %c0 = arith.constant 0 : index
  %c70 = arith.constant 70 : index
  nvtile.store_vector %x to %c[%c0, %c70] transposed : vector<8xf32> -> memref<2x100xf32>
}
