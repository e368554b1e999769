// RUN: %opt --nvtile-expand-epilogue %s | %in_cta(6) | %in_thread(0) | %fold | FileCheck %s

!acc = memref<128x128xf32, 6>
!accs = !nvtile.ring<1 x [!acc], async_mma -> threads>

// CHECK-LABEL: @chunks
// CHECK:       %[[ZEROS:.*]] = arith.constant dense<0.0{{.*}}> : vector<16xf32>
// CHECK:       %[[IN:.*]]:4 = "test.inputs"
// CHECK:       %[[SLOT:.*]], %[[ACC:.*]] = nvtile.ring.wait
// CHECK-NEXT:  scf.for %[[COLUMN:.*]] = %c0 to %c128 step %c16
// CHECK-NEXT:    %[[N:.*]] = arith.addi %[[COLUMN]], %[[IN]]#2
// CHECK-NEXT:    %[[LIVE:.*]] = arith.cmpi slt, %[[N]], %c200
// CHECK-NEXT:    scf.if %[[LIVE]]
// CHECK-NEXT:      %[[SUM:.*]] = scf.if %[[IN]]#3
// CHECK-NEXT:        nvtile.read_chunk %[[ACC]][%[[COLUMN]]]
// CHECK:             scf.yield %[[ZEROS]]
// CHECK:           %[[HALVES:.*]] = arith.truncf %[[SUM]] : vector<16xf32> to vector<16xf16>
// CHECK-NEXT:      nvtile.store_vector %[[HALVES]] to %[[IN]]#0[%[[IN]]#1, %[[N]]] :
// CHECK:       nvtile.ring.release %[[SLOT]]
nvtile.kernel @chunks [] #nvfp4.schedule<target = "sm_100a", epilogue_columns = 16> with #tcgen05.mma<nvfp4> {
  %ring = nvtile.ring.create : !accs
  %c, %m, %n, %written = "test.inputs"() : () -> (memref<?x200xf16>, index, index, i1)
  %slot, %acc = nvtile.ring.wait %ring : !accs
  nvtile.store %acc if %written to %c[%m, %n] : !acc -> memref<?x200xf16> {
  ^bb0(%v: f32):
    %half = arith.truncf %v : f32 to f16
    nvtile.yield %half : f16
  }
  nvtile.ring.release %slot
}

// The higher place is drained from its first column, and the lower from its last.
// Being transposed, the columns are the output's rows.
// CHECK-LABEL: @overlapped
// CHECK:       %[[SLOT:.*]], %[[ACC:.*]] = nvtile.ring.wait
// CHECK-NEXT:  %[[HIGH:.*]] = nvtile.ring.is_high %[[SLOT]]
// CHECK-NEXT:  %[[FIRST:.*]] = arith.select %[[HIGH]], %c0, %c96
// CHECK-NEXT:  %[[X:.*]] = nvtile.read_chunk %[[ACC]][%[[FIRST]]]
// CHECK-NEXT:  %[[SECOND:.*]] = arith.select %[[HIGH]], %c32, %c64
// CHECK-NEXT:  %[[Y:.*]] = nvtile.read_chunk %[[ACC]][%[[SECOND]]]
// CHECK-NEXT:  nvtile.ring.release %[[SLOT]]
// CHECK-NEXT:  nvtile.store_vector %[[X]] to %{{.*}}[%[[FIRST]], %c0] transposed
// CHECK-NEXT:  nvtile.store_vector %[[Y]] to %{{.*}}[%[[SECOND]], %c0] transposed
// CHECK-NEXT:  scf.for %[[UP:.*]] = %c64 to %c128 step %c32
// CHECK-NEXT:    %[[DOWN:.*]] = arith.subi %c96, %[[UP]]
// CHECK-NEXT:    %[[COLUMN:.*]] = arith.select %[[HIGH]], %[[UP]], %[[DOWN]]
// CHECK:         nvtile.read_chunk %[[ACC]][%[[COLUMN]]]
nvtile.kernel @overlapped [] #nvfp4.schedule<target = "sm_100a", epilogue_columns = 32> with #tcgen05.mma<nvfp4> {
  %ring = nvtile.ring.create overlap 64 : !accs
  %c0 = arith.constant 0 : index
  %c = "test.output"() : () -> memref<?x?xf32>
  %slot, %acc = nvtile.ring.wait %ring : !accs
  nvtile.store %acc to %c[%c0, %c0] transposed : !acc -> memref<?x?xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
  nvtile.ring.release %slot
}

// CTA 6 is the third of four, and owns columns 64 to 96. It sends the others from
// 96 on, and then adds the three parts that it receives, in order.
// CHECK-LABEL: @split
// CHECK:       %[[PARTS:.*]] = nvtile.ring.create peers k : !nvtile.ring<1 x [memref<128x96xf32, 3>], async_store -> threads>
// CHECK:       %{{.*}}, %[[ACC:.*]] = nvtile.ring.wait
// CHECK:       %[[SENDING:.*]], %[[THEIRS:.*]] = nvtile.ring.acquire %[[PARTS]]
// CHECK-NEXT:  %[[FULL:.*]] = nvtile.ring.barrier %[[SENDING]]
// CHECK-NEXT:  scf.for %[[PLACE:.*]] = %c0 to %c96 step %c32
// CHECK-NEXT:    %[[NEXT:.*]] = arith.addi %[[PLACE]], %c96
// CHECK-NEXT:    %[[COLUMN:.*]] = arith.remui %[[NEXT]], %c128
// CHECK:         %[[OWNER:.*]] = arith.divui %[[COLUMN]], %c32
// CHECK-NEXT:    %[[PART:.*]] = nvtile.read_chunk %[[ACC]][%[[COLUMN]]]
// CHECK-NEXT:    nvtile.send_chunk %[[PART]] to %[[THEIRS]][%[[PLACE]]] in %[[OWNER]] signal %[[FULL]]
// CHECK:       nvtile.ring.commit %[[SENDING]]
// CHECK-NEXT:  %[[ADDING:.*]], %[[INBOX:.*]] = nvtile.ring.wait %[[PARTS]]
// CHECK-NEXT:  %[[SUM0:.*]] = nvtile.read_chunk %[[ACC]][%c64]
// CHECK-NEXT:  %[[PART1:.*]] = nvtile.read_chunk %[[INBOX]][%c0]
// CHECK-NEXT:  %[[SUM1:.*]] = arith.addf %[[SUM0]], %[[PART1]]
// CHECK-NEXT:  %[[PART2:.*]] = nvtile.read_chunk %[[INBOX]][%c32]
// CHECK-NEXT:  %[[SUM2:.*]] = arith.addf %[[SUM1]], %[[PART2]]
// CHECK-NEXT:  %[[PART3:.*]] = nvtile.read_chunk %[[INBOX]][%c64]
// CHECK-NEXT:  %[[SUM3:.*]] = arith.addf %[[SUM2]], %[[PART3]]
// CHECK-NEXT:  nvtile.store_vector %[[SUM3]] to %{{.*}}[%c0, %c64]
// CHECK-NEXT:  nvtile.ring.release %[[ADDING]]
nvtile.kernel @split [] #nvfp4.schedule<target = "sm_100a", split_k = 4, epilogue_columns = 32>
    with #tcgen05.mma<nvfp4> {
  %ring = nvtile.ring.create : !accs
  %c0 = arith.constant 0 : index
  %c = "test.output"() : () -> memref<128x128xf32>
  %slot, %acc = nvtile.ring.wait %ring : !accs
  nvtile.store split %acc to %c[%c0, %c0] : !acc -> memref<128x128xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
  nvtile.ring.release %slot
}

// -----

nvtile.kernel @no_ring [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  %c, %i, %sum = "test.inputs"() : () -> (memref<?x?xf32>, index, tensor<128x128xf32>)
  // expected-error @+1 {{expected its accumulators to come from a ring}}
  nvtile.store %sum to %c[%i, %i] : tensor<128x128xf32> -> memref<?x?xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
}
