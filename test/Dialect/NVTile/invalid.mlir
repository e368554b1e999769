// RUN: nvfp4-opt --split-input-file --verify-diagnostics %s

// expected-error @+1 {{expected at least one slot of at least one buffer}}
!ring = !nvtile.ring<0 x [memref<8x8xf32, 3>], tma -> threads>

// -----

// expected-error @+1 {{expected static memrefs of numbers, all in memory space 3 or all in 6, but got 'f32'}}
!ring = !nvtile.ring<1 x [f32], tma -> threads>

// -----

// expected-error @+1 {{expected static memrefs of numbers, all in memory space 3 or all in 6, but got 'memref<8x8xf32>'}}
!ring = !nvtile.ring<1 x [memref<8x8xf32>], tma -> threads>

// -----

// expected-error @+1 {{expected static memrefs of numbers, all in memory space 3 or all in 6, but got 'memref<?x8xf32, 3>'}}
!ring = !nvtile.ring<1 x [memref<?x8xf32, 3>], tma -> threads>

// -----

// expected-error @+1 {{expected static memrefs of numbers, all in memory space 3 or all in 6, but got 'memref<8x8xindex, 3>'}}
!ring = !nvtile.ring<1 x [memref<8x8xindex, 3>], tma -> threads>

// -----

// expected-error @+1 {{expected static memrefs of numbers, all in memory space 3 or all in 6, but got 'memref<f32, 6>'}}
!ring = !nvtile.ring<1 x [memref<f32, 6>], tma -> threads>

// -----

// expected-error @+1 {{expected static memrefs of numbers, all in memory space 3 or all in 6, but got 'memref<8x8xf32, 6>'}}
!ring = !nvtile.ring<1 x [memref<8x8xf32, 3>, memref<8x8xf32, 6>], tma -> threads>

// -----

!ring = !nvtile.ring<2 x [memref<8x8xf32, 3>], threads -> threads>
nvtile.kernel @overlap_in_shared_memory [] #nvfp4.schedule<target = "sm_100a"> {
  // expected-error @+1 {{expected an overlapped ring to have depth 1 and to be in tensor memory}}
  %ring = nvtile.ring.create overlap 4 : !ring
}

// -----

!ring = !nvtile.ring<2 x [memref<8x8xf32, 3>], threads -> threads>
nvtile.kernel @two_producers [] #nvfp4.schedule<target = "sm_100a"> {
  // expected-error @+1 {{expected one producer role and one consumer role}}
  %ring = nvtile.ring.create : !ring
  nvtile.role "a" warps 0 to 1 {
    %slot, %x = nvtile.ring.acquire %ring : !ring
    nvtile.ring.commit %slot
  }
  nvtile.role "b" warps 1 to 2 {
    %slot, %x = nvtile.ring.acquire %ring : !ring
    nvtile.ring.commit %slot
  }
}

// -----

!ring = !nvtile.ring<2 x [memref<8x8xf32, 3>], threads -> threads>
func.func @ring_from_elsewhere(%ring: !ring) {
  // expected-error @+1 {{expected a ring from 'nvtile.ring.create'}}
  nvtile.ring.drain %ring : !ring
  return
}

// -----

!ring = !nvtile.ring<2 x [memref<8x8xf32, 3>], threads -> threads>
nvtile.kernel @half_a_cursor [] #nvfp4.schedule<target = "sm_100a"> {
  %ring = nvtile.ring.create : !ring
  %index = arith.constant 0 : i32
  // expected-error @+1 {{expected a cursor to be an index and a parity}}
  nvtile.ring.drain %ring at [%index] : !ring
}

// -----

!ring = !nvtile.ring<2 x [memref<8x8xf32, 3>], threads -> threads>
nvtile.kernel @wrong_buffers [] #nvfp4.schedule<target = "sm_100a"> {
  %ring = nvtile.ring.create : !ring
  // expected-error @+1 {{expected to yield the ring's buffers}}
  %slot = "nvtile.ring.wait"(%ring) : (!ring) -> !nvtile.slot
}

// -----

!ring = !nvtile.ring<2 x [memref<8x8xf32, 3>], threads -> threads>
nvtile.kernel @never_closed [] #nvfp4.schedule<target = "sm_100a"> {
  %ring = nvtile.ring.create : !ring
  // expected-error @+1 {{expected one 'nvtile.ring.commit' to close the slot, in the same block}}
  %slot, %x = nvtile.ring.acquire %ring : !ring
}

// -----

!ring = !nvtile.ring<2 x [memref<8x8xf32, 3>], threads -> threads>
nvtile.kernel @closed_twice [] #nvfp4.schedule<target = "sm_100a"> {
  %ring = nvtile.ring.create : !ring
  // expected-error @+1 {{expected one 'nvtile.ring.commit' to close the slot}}
  %slot, %x = nvtile.ring.acquire %ring : !ring
  nvtile.ring.commit %slot
  nvtile.ring.commit %slot
}

// -----

!ring = !nvtile.ring<2 x [memref<8x8xf32, 3>], threads -> threads>
nvtile.kernel @closed_by_the_other_end [] #nvfp4.schedule<target = "sm_100a"> {
  %ring = nvtile.ring.create : !ring
  // expected-error @+1 {{expected one 'nvtile.ring.release' to close the slot}}
  %slot, %x = nvtile.ring.wait %ring : !ring
  nvtile.ring.commit %slot
}

// -----

!ring = !nvtile.ring<2 x [memref<8x8xf32, 3>], threads -> threads>
nvtile.kernel @closed_in_a_branch [] #nvfp4.schedule<target = "sm_100a"> {
  %ring = nvtile.ring.create : !ring
  %some = nvtile.elect
  // expected-error @+1 {{expected one 'nvtile.ring.commit' to close the slot, in the same block}}
  %slot, %x = nvtile.ring.acquire %ring : !ring
  scf.if %some {
    nvtile.ring.commit %slot
  }
}

// -----

!ring = !nvtile.ring<2 x [memref<8x8xf32, 3>], threads -> threads>
nvtile.kernel @used_after_close [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  %ring = nvtile.ring.create : !ring
  %c0 = arith.constant 0 : index
  %slot, %x = nvtile.ring.acquire %ring : !ring
  nvtile.ring.commit %slot
  // expected-error @+1 {{uses a buffer after its slot is closed}}
  %v = nvtile.read_chunk %x[%c0] : memref<8x8xf32, 3> -> vector<8xf32>
}

// -----

nvtile.kernel @no_warps [] #nvfp4.schedule<target = "sm_100a"> {
  // expected-error @+1 {{expected some of warps 0 to 32, but got 4 to 4}}
  nvtile.role "idle" warps 4 to 4 {
    nvtile.sync warp
  }
}

// -----

func.func @not_a_kernel(%a: memref<8xi8>) {
  // expected-error @+1 {{expected @not_a_kernel to be a kernel}}
  nvtile.launch @not_a_kernel(%a) : memref<8xi8>
  return
}

// -----

nvtile.kernel @kernel [memref<8xi8>] #nvfp4.schedule<target = "sm_100a"> {
  nvtile.sync cta
}
func.func @too_many_problems(%a: memref<8xi8>) {
  // expected-error @+1 {{expected up to 1 problems of 1 operands, but got 2 operands}}
  nvtile.launch @kernel(%a, %a) : memref<8xi8>, memref<8xi8>
  return
}

// -----

func.func @atoms_are_not_indexed(%s: memref<1x1x32x4x4xf8E4M3FN>, %i: index) {
  // expected-error @+1 {{expected 2 indices, but got 3}}
  %x = nvtile.load %s[%i, %i, %i] : memref<1x1x32x4x4xf8E4M3FN> -> tensor<128x16x!nvtile.scale<nvfp4>>
  return
}

// -----

func.func @load_from_a_vector(%a: memref<8xi8>, %i: index) {
  // expected-error @+1 {{expected an operand with rows and columns}}
  %x = nvtile.load %a[%i] : memref<8xi8> -> tensor<128x256x!nvtile.value<nvfp4>>
  return
}

// -----

func.func @m_side_rows(%acc: tensor<128x64xf32>, %x: tensor<64x256x!nvtile.value<nvfp4>>, %sx: tensor<128x16x!nvtile.scale<nvfp4>>,
    %y: tensor<64x256x!nvtile.value<nvfp4>>, %sy: tensor<128x16x!nvtile.scale<nvfp4>>) {
  // expected-error @+1 {{expected m_side to be 128x256, but got 'tensor<64x256x!nvtile.value<nvfp4>>'}}
  %sum = nvtile.mma %acc, %x scale %sx, %y scale %sy : tensor<128x64xf32>,
      tensor<64x256x!nvtile.value<nvfp4>>, tensor<64x256x!nvtile.value<nvfp4>>
      scale tensor<128x16x!nvtile.scale<nvfp4>>, tensor<128x16x!nvtile.scale<nvfp4>>
  return
}

// -----

func.func @m_scales(%acc: tensor<128x64xf32>, %x: tensor<128x256x!nvtile.value<nvfp4>>, %sx: tensor<128x8x!nvtile.scale<nvfp4>>,
    %y: tensor<64x256x!nvtile.value<nvfp4>>, %sy: tensor<128x16x!nvtile.scale<nvfp4>>) {
  // expected-error @+1 {{expected m_scales to be 128x16, but got 'tensor<128x8x!nvtile.scale<nvfp4>>'}}
  %sum = nvtile.mma %acc, %x scale %sx, %y scale %sy : tensor<128x64xf32>,
      tensor<128x256x!nvtile.value<nvfp4>>, tensor<64x256x!nvtile.value<nvfp4>>
      scale tensor<128x8x!nvtile.scale<nvfp4>>, tensor<128x16x!nvtile.scale<nvfp4>>
  return
}

// -----

func.func @a_pair_halves_the_n_side(%acc: tensor<128x64xf32>, %x: tensor<128x256x!nvtile.value<nvfp4>>, %sx: tensor<128x16x!nvtile.scale<nvfp4>>,
    %y: tensor<64x256x!nvtile.value<nvfp4>>, %sy: tensor<128x16x!nvtile.scale<nvfp4>>) {
  // expected-error @+1 {{expected n_side to be 32x256, but got 'tensor<64x256x!nvtile.value<nvfp4>>'}}
  %sum = nvtile.mma pair %acc, %x scale %sx, %y scale %sy : tensor<128x64xf32>,
      tensor<128x256x!nvtile.value<nvfp4>>, tensor<64x256x!nvtile.value<nvfp4>>
      scale tensor<128x16x!nvtile.scale<nvfp4>>, tensor<128x16x!nvtile.scale<nvfp4>>
  return
}

// -----

func.func @scales_are_whole_atoms(%acc: tensor<128x64xf32>, %x: tensor<128x256x!nvtile.value<nvfp4>>, %sx: tensor<128x16x!nvtile.scale<nvfp4>>,
    %y: tensor<64x256x!nvtile.value<nvfp4>>, %sy: tensor<64x16x!nvtile.scale<nvfp4>>) {
  // expected-error @+1 {{expected n_scales to be 128x16, but got 'tensor<64x16x!nvtile.scale<nvfp4>>'}}
  %sum = nvtile.mma %acc, %x scale %sx, %y scale %sy : tensor<128x64xf32>,
      tensor<128x256x!nvtile.value<nvfp4>>, tensor<64x256x!nvtile.value<nvfp4>>
      scale tensor<128x16x!nvtile.scale<nvfp4>>, tensor<64x16x!nvtile.scale<nvfp4>>
  return
}

// -----

func.func @unlike_accumulators(%x: tensor<8x8xf32>, %y: tensor<8x4xf32>, %c: memref<8x8xf32>, %i: index) {
  // expected-error @+1 {{expected accumulators of one type}}
  nvtile.store %x, %y to %c[%i, %i] : tensor<8x8xf32>, tensor<8x4xf32> -> memref<8x8xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
  return
}

// -----

func.func @epilogue_arguments(%x: tensor<8x8xf32>, %c: memref<8x8xf32>, %i: index) {
  // expected-error @+1 {{expected the epilogue to take 1 arguments, but it takes 2}}
  nvtile.store %x to %c[%i, %i] : tensor<8x8xf32> -> memref<8x8xf32> {
  ^bb0(%v: f32, %w: f32):
    nvtile.yield %v : f32
  }
  return
}

// -----

func.func @epilogue_result(%x: tensor<8x8xf32>, %c: memref<8x8xf16>, %i: index) {
  // expected-error @+1 {{expected the epilogue to yield 'f16'}}
  nvtile.store %x to %c[%i, %i] : tensor<8x8xf32> -> memref<8x8xf16> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
  return
}

// -----

func.func @store_indices(%x: tensor<8x8xf32>, %c: memref<8x8xf32>, %i: index) {
  // expected-error @+1 {{expected 2 indices, but got 1}}
  nvtile.store %x to %c[%i] : tensor<8x8xf32> -> memref<8x8xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
  return
}

// -----

#rule = #nvtile.operand_rule<"x", affine_map<(m) -> (m)>, alignment = 1, contiguous = 1>
func.func @half_a_problem(%a: memref<?xi8>) {
  // expected-error @+1 {{expected problems of 2 operands, but got 1 operands}}
  nvtile.check "op" (%a) extents [#nvtile.extent<"M", multiple = 1>] rules [#rule, #rule] : memref<?xi8>
  return
}

// -----

#rule = #nvtile.operand_rule<"x", affine_map<(m) -> (m)>, alignment = 1, contiguous = 1>
func.func @rule_of_another_rank(%a: memref<?x?xi8>) {
  // expected-error @+1 {{to take 1 extents to the shape of 'memref<?x?xi8>'}}
  nvtile.check "op" (%a) extents [#nvtile.extent<"M", multiple = 1>] rules [#rule] : memref<?x?xi8>
  return
}

// -----

func.func @strided_scratch() {
  // expected-error @+1 {{expected dense buffers of numbers, but got 'memref<4xf32, strided<[2]>>'}}
  %x = nvtile.scratch() : memref<4xf32, strided<[2]>>
  return
}

// -----

func.func @scratch_sizes() {
  // expected-error @+1 {{expected 1 dynamic sizes, but got 0}}
  %x = nvtile.scratch() : memref<?xf32>
  return
}

// -----

!quads = tensor<64x128x!nvtile.decoded<f16, quads>>
func.func @two_orders(%acc: tensor<64x64xf32>, %x: !quads, %y: tensor<64x128xf16>) {
  // expected-error @+1 {{expected both sides to have K in one order}}
  %sum = nvtile.mma %acc, %x, %y : tensor<64x64xf32>, !quads, tensor<64x128xf16>
  return
}

// -----

!acc = tensor<64x64xf32>
!small = tensor<64x128x!nvtile.decoded<f16, quads, exponent = -7>>
nvtile.kernel @factor_is_forgotten [] #nvfp4.schedule<target = "sm_90a"> with #wgmma.mma<nvfp4> {
  %i = arith.constant 0 : index
  %acc = ub.poison : !acc
  %x = ub.poison : !small
  %c = nvtile.operand 0 of %i : memref<?x?xf32>
  %sum = nvtile.mma %acc, %x, %x : !acc, !small, !small
  // expected-error @+1 {{expected sums with an exponent of -14 like the kernel's others, but got -7}}
  nvtile.store %sum to %c[%i, %i] exponent -7 : !acc -> memref<?x?xf32> {
  ^bb0(%v: f32):
    nvtile.yield %v : f32
  }
}

// -----

nvtile.kernel @barrier_too_early [] #nvfp4.schedule<target = "sm_100a"> level tiles {
  %at = arith.constant 0 : i32
  // expected-error @+1 {{is not allowed at level tiles}}
  nvtile.barrier.wait %at parity %at
}

// -----

nvtile.kernel @ring_too_late [] #nvfp4.schedule<target = "sm_100a"> level instructions {
  // expected-error @+1 {{is not allowed at level instructions}}
  %ring = nvtile.ring.create : !nvtile.ring<1 x [memref<8x8xf32, 3>], tma -> threads>
}

// -----

nvtile.kernel @kernel [memref<8xi8>] #nvfp4.schedule<target = "sm_100a"> space [8, 8] {
  nvtile.sync cta
}
func.func @too_few_extents(%a: memref<8xi8>, %i: index) {
  // expected-error @+1 {{expected 2 extents, and one depth or none, for each of 1 problems}}
  nvtile.launch @kernel(%a) extents(%i) : memref<8xi8>
  return
}
