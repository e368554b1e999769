// RUN: %opt --nvtile-place-fragments %s | %in_cta(1) | %in_thread(37) | %fold \
// RUN:   | FileCheck %s --check-prefixes=CHECK,SENDER
// RUN: %opt --nvtile-place-fragments %s | %in_cta(1) | %in_thread(165) | %fold \
// RUN:   | FileCheck %s --check-prefixes=CHECK,OWNER

!acc = tensor<256x8xf32>

// 256 threads share the tile. Thread 37 has columns 2 and 3 of rows 20 and 21 in each
// block of 128 rows, and stores them transposed. Decoding left a factor of 128 out.
// CHECK-LABEL: @two_blocks
// CHECK-DAG:   %[[ZERO:.*]] = arith.constant dense<0.0{{.*}}> : vector<8xf32>
// CHECK-DAG:   %[[FACTOR:.*]] = arith.constant dense<1.280000e+02> : vector<8xf32>
// CHECK:       %[[SUM:.*]] = scf.for {{.*}} iter_args(%{{.*}} = %[[ZERO]]) -> (vector<8xf32>)
// CHECK:       %[[PAIRS:.*]] = vector.shuffle %[[SUM]], %[[SUM]] [0, 2, 1, 3, 4, 6, 5, 7]
// If its last element is inside the output and all are aligned, pairs are stored whole.
// SENDER:      arith.cmpi sgt, %{{.*}}, %c149
// CHECK:       %[[WHOLE:.*]] = arith.mulf %[[PAIRS]], %[[FACTOR]]
// CHECK-NEXT:  arith.truncf %[[WHOLE]] : vector<8xf32> to vector<8xf16>
// CHECK-COUNT-4: llvm.store {{.*}} : vector<2xf16>
// CHECK:       } else {
// CHECK:         %[[OUT:.*]] = arith.truncf
// CHECK-NEXT:    %[[A:.*]] = vector.shuffle %[[OUT]], %[[OUT]] [0, 1]
// SENDER-NEXT:   nvtile.store_vector %[[A]] to %{{.*}}[%c2, %c20]
// SENDER:        nvtile.store_vector %{{.*}}[%c3, %c20]
// SENDER:        nvtile.store_vector %{{.*}}[%c2, %c148]
// SENDER:        nvtile.store_vector %{{.*}}[%c3, %c148]
nvtile.kernel @two_blocks [] #nvfp4.schedule<target = "sm_90a", tile = [256, 8, 128]> with #wgmma.mma<nvfp4> {
  nvtile.role "mma" warps 0 to 8 {
    %c, %i:2 = "test.inputs"() : () -> (memref<?x?xf16>, index, index)
    %c0 = arith.constant 0 : index
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %i#0 step %i#1 iter_args(%acc = %zero) -> !acc {
      %next = "test.multiply"(%acc) : (!acc) -> !acc
      scf.yield %next : !acc
    }
    nvtile.store %sum to %c[%c0, %c0] transposed exponent -7 : !acc -> memref<?x?xf16> {
    ^bb0(%v: f32):
      %h = arith.truncf %v : f32 to f16
      nvtile.yield %h : f16
    }
  }
}

// -----

!acc = tensor<128x8xf32>

// A bias is read before the MMAs, and a residual after them. What all elements share
// stays scalar.
// CHECK-LABEL: @side_inputs
// CHECK:       llvm.load {{.*}} -> vector<2xf16>
// CHECK:       "test.multiply"
// CHECK-COUNT-2: llvm.load {{.*}} -> vector<2xf32>
// CHECK:       %[[INVERSE:.*]] = arith.divf {{.*}} : f32
// CHECK-NEXT:  vector.broadcast %[[INVERSE]] : f32 to vector<4xf32>
nvtile.kernel @side_inputs [] #nvfp4.schedule<target = "sm_90a", tile = [128, 8, 128]> with #wgmma.mma<nvfp4> {
  %c0 = arith.constant 0 : index
  %c, %bias, %residual, %divisor = "test.inputs"()
      : () -> (memref<?x?xf32>, memref<?xf16>, memref<?x?xf32>, f32)
  %sum = "test.multiply"() : () -> !acc
  nvtile.store %sum to %c[%c0, %c0] transposed exponent -7
      ins(%bias, %residual : memref<?xf16>, memref<?x?xf32>)
      {side_maps = [affine_map<(b, m, n) -> (n)>, affine_map<(b, m, n) -> (m, n)>]}
      : !acc -> memref<?x?xf32> {
  ^bb0(%v: f32, %shift: f16, %x: f32):
    %one = arith.constant 1.0 : f32
    %factor = arith.divf %one, %divisor : f32
    %0 = arith.mulf %v, %factor : f32
    %1 = arith.extf %shift : f16 to f32
    %2 = math.fma %0, %1, %x : f32
    nvtile.yield %2 : f32
  }
}

// -----

!acc = tensor<128x8xf32>

// Eight lanes share two blocks here. After three trades, one has all of each.
// CHECK-LABEL: @quantized
// CHECK-COUNT-2: nvvm.shfl.sync bfly %{{.*}}, %{{.*}}, %c8_i32
// CHECK-COUNT-4: nvvm.shfl.sync bfly %{{.*}}, %{{.*}}, %c4_i32
// CHECK-COUNT-8: nvvm.shfl.sync bfly %{{.*}}, %{{.*}}, %c16_i32
// CHECK-NOT:   nvvm.shfl
nvtile.kernel @quantized [] #nvfp4.schedule<target = "sm_90a", tile = [128, 8, 128]> with #wgmma.mma<nvfp4> {
  %c, %scales, %global, %i = "test.inputs"()
      : () -> (memref<?x?xi8>, memref<?x?xf8E4M3FN>, f32, index)
  %sum = "test.multiply"() : () -> !acc
  nvtile.store %sum to %c[%i, %i] transposed exponent -7
      quantized(%scales, %global : memref<?x?xf8E4M3FN>) : !acc -> memref<?x?xi8> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
}

// -----

!acc = tensor<128x8xf32>

// CTA 1 owns the rows of threads 128 to 255, and its other threads send theirs to
// CTA 0. Every thread takes part in the ring.
// CHECK-LABEL: @split
// CHECK:       nvtile.ring.create peers k : !nvtile.ring<1 x [memref<128x4xf32, 3>], async_store -> threads>
// CHECK:       %[[PART:.*]] = "test.multiply"
// CHECK-NEXT:  %{{.*}}, %[[INBOX:.*]] = nvtile.ring.acquire
// SENDER-NEXT: %[[FULL:.*]] = nvtile.ring.barrier
// SENDER-NEXT: nvtile.send_chunk %[[PART]] to %[[INBOX]][%c0] in %c0 signal %[[FULL]]
// CHECK-NEXT:  nvtile.ring.commit
// CHECK-NEXT:  %{{.*}}, %[[INBOX:.*]] = nvtile.ring.wait
// OWNER-NEXT:  %[[OTHER:.*]] = nvtile.read_chunk %[[INBOX]][%c0]
// OWNER-NEXT:  %[[SUM:.*]] = arith.addf %[[PART]], %[[OTHER]]
// OWNER:       vector.shuffle %[[SUM]]
// OWNER:       nvtile.store_vector %{{.*}}[%c2, %c84]
// SENDER-NOT:  nvtile.store_vector
nvtile.kernel @split [] #nvfp4.schedule<target = "sm_90a", tile = [128, 8, 128], split_k = 2>
    with #wgmma.mma<nvfp4> {
  nvtile.role "mma" warps 0 to 8 {
    %c = "test.output"() : () -> memref<?x?xf32>
    %c0 = arith.constant 0 : index
    %part = "test.multiply"() : () -> !acc
    nvtile.store split %part to %c[%c0, %c0] transposed exponent -7 : !acc -> memref<?x?xf32> {
    ^bb0(%v: f32):
      nvtile.yield %v : f32
    }
  }
}

// -----

!acc = tensor<256x16xf32>

// With eight columns for each CTA, every thread keeps its last four sums of each block.
// CHECK-LABEL: @split_by_columns
// CHECK:       nvtile.ring.create peers k : !nvtile.ring<1 x [memref<256x8xf32, 3>], async_store -> threads>
// CHECK:       %[[PART:.*]] = "test.multiply"
// CHECK:       %[[THEIRS:.*]] = vector.shuffle %[[PART]], %[[PART]] [0, 1, 2, 3, 8, 9, 10, 11]
// CHECK:       nvtile.send_chunk %[[THEIRS]] to %{{.*}}[%c0] in %c0
// CHECK-NEXT:  %[[OWN:.*]] = vector.shuffle %[[PART]], %[[PART]] [4, 5, 6, 7, 12, 13, 14, 15]
// CHECK:       arith.addf %[[OWN]]
// SENDER:      nvtile.store_vector %{{.*}}[%c10, %c20]
nvtile.kernel @split_by_columns [] #nvfp4.schedule<target = "sm_90a", tile = [256, 16, 128], split_k = 2>
    with #wgmma.mma<nvfp4> {
  nvtile.role "mma" warps 0 to 8 {
    %c = "test.output"() : () -> memref<?x?xf32>
    %c0 = arith.constant 0 : index
    %part = "test.multiply"() : () -> !acc
    nvtile.store split %part to %c[%c0, %c0] transposed exponent -7 : !acc -> memref<?x?xf32> {
    ^bb0(%v: f32):
      nvtile.yield %v : f32
    }
  }
}

// -----

nvtile.kernel @not_transposed [] #nvfp4.schedule<target = "sm_90a", tile = [128, 8, 128]> with #wgmma.mma<nvfp4> {
  %sum, %c, %i = "test.inputs"() : () -> (tensor<128x8xf32>, memref<?x?xf32>, index)
  // expected-error @+1 {{expected to be transposed, as weights are rows}}
  nvtile.store %sum to %c[%i, %i] : tensor<128x8xf32> -> memref<?x?xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
}

// -----

!acc = tensor<64x8xf32>

// Of half a block, thread 37 has row 13 alone. A bias is added by the instruction that
// restores the factor of 128.
// CHECK-LABEL: @half_block
// CHECK-DAG:   %[[FACTOR:.*]] = arith.constant dense<1.280000e+02> : vector<2xf32>
// CHECK-DAG:   %[[SUM:.*]] = "test.multiply"
// CHECK-NOT:   arith.mulf
// CHECK:       llvm.intr.fma(%[[SUM]], %[[FACTOR]], %{{.*}})
// SENDER:      nvtile.store_vector %{{.*}}[%c2, %c13] : vector<1xf32>
// SENDER:      nvtile.store_vector %{{.*}}[%c3, %c13] : vector<1xf32>
nvtile.kernel @half_block [] #nvfp4.schedule<target = "sm_90a", tile = [64, 8, 128]> with #wgmma.mma<nvfp4> {
  %c0 = arith.constant 0 : index
  %c, %bias = "test.inputs"() : () -> (memref<?x?xf32>, f32)
  %sum = "test.multiply"() : () -> !acc
  nvtile.store %sum to %c[%c0, %c0] transposed exponent -7 : !acc -> memref<?x?xf32> {
  ^bb0(%v: f32):
    %y = arith.addf %bias, %v : f32
    nvtile.yield %y : f32
  }
}

// -----

!acc = tensor<64x32xf32>

// A warp has eight columns of a low tile. Its warpgroup passes them through shared memory,
// and thread 37 stores the second run of row 9.
// CHECK-LABEL: @gathers_rows
// CHECK:       nvtile.alloc shared
// CHECK:       nvvm.barrier
// CHECK-COUNT-8: nvtile.shared.store
// CHECK-NEXT:  nvvm.barrier
// CHECK:       %[[EIGHT:.*]] = nvtile.shared.load {{.*}} : vector<8xf16>
// SENDER-NEXT: nvtile.store_vector %[[EIGHT]] to %{{.*}}[%c9, %c8]
// OWNER-NEXT:  nvtile.store_vector %[[EIGHT]] to %{{.*}}[%c9, %c40]
nvtile.kernel @gathers_rows [] #nvfp4.schedule<target = "sm_90a", tile = [64, 32, 128]> with #wgmma.mma<nvfp4> {
  %c0 = arith.constant 0 : index
  %c, %gate, %up = "test.inputs"() : () -> (memref<?x?xf16>, !acc, !acc)
  nvtile.store %gate, %up to %c[%c0, %c0] transposed exponent -7 : !acc, !acc -> memref<?x?xf16> {
  ^bb0(%x: f32, %y: f32):
    %product = arith.mulf %x, %y : f32
    %h = arith.truncf %product : f32 to f16
    nvtile.yield %h : f16
  }
}
