// RUN: %opt --nvtile-tile %s | %fold | FileCheck %s

#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 256, 256], rhs_cache = evict_first>
!values = memref<300x512xi8>
!scales = memref<3x16x32x4x4xf8E4M3FN>

// CHECK-LABEL: func @dense
// CHECK:         nvtile.launch @nvfp4_kernels::@nvfp4_matmul(%arg0, %arg1, %arg0, %arg1, %arg2)
// CHECK-SAME:      extents(%c300, %c300) stream(%arg3)
// CHECK:       gpu.module @nvfp4_kernels [#nvvm.target<{{.*}}chip = "sm_100a", features = "+ptx88">]
// CHECK-NEXT:  with #tcgen05.mma<nvfp4> space [128, 256] level tiles
// CHECK-DAG:     %[[ZERO:.*]] = arith.constant dense<0.0{{.*}}> : tensor<128x256xf32>
// CHECK-DAG:     %[[A:.*]] = nvtile.operand 0 of %c0
// CHECK-DAG:     %[[SA:.*]] = nvtile.operand 1 of %c0
// CHECK-DAG:     %[[B:.*]] = nvtile.operand 2 of %c0
// CHECK-DAG:     %[[SB:.*]] = nvtile.operand 3 of %c0
// CHECK-DAG:     %[[C:.*]] = nvtile.operand 4 of %c0
// CHECK:         scf.forall (%[[M:.*]], %[[N:.*]]) = (0, 0) to (300, 300) step (128, 256)
// CHECK-NEXT:      %[[SUM:.*]] = scf.for %[[K:.*]] = %c0 to %c1024 step %c256 iter_args(%[[ACC:.*]] = %[[ZERO]])
// CHECK-NEXT:        %[[X:.*]] = nvtile.load %[[A]][%[[M]], %[[K]]] : {{.*}} -> tensor<128x256x!nvtile.value<nvfp4>>
// CHECK-NEXT:        %[[SX:.*]] = nvtile.load %[[SA]][%[[M]], %[[K]]] : {{.*}} -> tensor<128x16x!nvtile.scale<nvfp4>>
// CHECK-NEXT:        %[[Y:.*]] = nvtile.load %[[B]][%[[N]], %[[K]]] cache evict_first : {{.*}} -> tensor<256x256x!nvtile.value<nvfp4>>
// CHECK-NEXT:        %[[SY:.*]] = nvtile.load %[[SB]][%[[N]], %[[K]]] cache evict_first : {{.*}} -> tensor<256x16x!nvtile.scale<nvfp4>>
// CHECK-NEXT:        nvtile.mma %[[ACC]], %[[X]] scale %[[SX]], %[[Y]] scale %[[SY]] :
// CHECK:           nvtile.store %[[SUM]] to %[[C]][%[[M]], %[[N]]] :
// CHECK:             arith.truncf %{{.*}} : f32 to bf16
func.func @dense(%a: !values, %s: !scales, %c: memref<300x300xbf16>, %stream: i64) {
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%c : memref<300x300xbf16>) stream(%stream) {schedule = #s}
  return
}

// -----

#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 128, 256]>
!values = memref<2x300x272xi8>
!scales = memref<2x3x9x32x4x4xf8E4M3FN>

// The batch is one more coordinate, and K = 544 ends in a partial tile.
// CHECK-LABEL: func @batched_gated
// CHECK:         scf.forall (%[[L:.*]], %[[M:.*]], %[[N:.*]]) = (0, 0, 0) to (2, 300, 300) step (1, 128, 128)
// CHECK-NEXT:      %[[SUMS:.*]]:2 = scf.for %[[K:.*]] = %c0 to %c544 step %c256
// CHECK-NEXT:        %[[DEPTH:.*]] = arith.subi %c544, %[[K]]
// CHECK-NEXT:        %[[X:.*]] = nvtile.load %{{.*}}[%[[L]], %[[M]], %[[K]]]
// CHECK-NEXT:        %[[SX:.*]] = nvtile.load %{{.*}}[%[[L]], %[[M]], %[[K]]]
// CHECK-COUNT-4:     nvtile.load %{{.*}}[%[[L]], %[[N]], %[[K]]]
// CHECK-COUNT-2:     nvtile.mma %{{.*}}, %[[X]] scale %[[SX]], {{.*}} depth %[[DEPTH]] :
// CHECK:           nvtile.store %[[SUMS]]#0, %[[SUMS]]#1 to %{{.*}}[%[[L]], %[[M]], %[[N]]]
// CHECK-NEXT:      ^bb0(%[[GATE:.*]]: f32, %[[UP:.*]]: f32):
// CHECK:             math.exp
// CHECK:             %[[SILU:.*]] = arith.divf %[[GATE]], %{{.*}} fastmath<arcp,afn>
// CHECK-NEXT:        %[[PRODUCT:.*]] = arith.mulf %[[SILU]], %[[UP]] : f32
// CHECK-NEXT:        nvtile.yield %[[PRODUCT]]
func.func @batched_gated(%a: !values, %s: !scales, %c: memref<2x300x300xf32>) {
  nvfp4.gated_matmul lhs(%a, %s : !values, !scales) gate(%a, %s : !values, !scales)
      up(%a, %s : !values, !scales) outs(%c : memref<2x300x300xf32>) {schedule = #s}
  return
}

// -----

#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 64, 256], swap = true>
!values = memref<300x512xi8>
!scales = memref<3x16x32x4x4xf8E4M3FN>

// The weights take the MMA's M side. A tile of 64 rows may start inside an atom.
// CHECK-LABEL: func @swapped
// CHECK:         scf.forall (%[[M:.*]], %[[N:.*]]) = (0, 0) to (300, 300) step (64, 128)
// CHECK:           %[[X:.*]] = nvtile.load %{{.*}}[%[[M]], %{{.*}} -> tensor<64x256x!nvtile.value<nvfp4>>
// CHECK-NEXT:      %[[INSIDE:.*]] = arith.remui %[[M]], %c128
// CHECK-NEXT:      %[[ATOM:.*]] = arith.subi %[[M]], %[[INSIDE]]
// CHECK-NEXT:      %[[SX:.*]] = nvtile.load %{{.*}}[%[[ATOM]], %{{.*}} -> tensor<128x16x!nvtile.scale<nvfp4>>
// CHECK-NEXT:      %[[W:.*]] = nvtile.load %{{.*}}[%[[N]],
// CHECK-NEXT:      %[[SW:.*]] = nvtile.load %{{.*}}[%[[N]],
// CHECK-NEXT:      nvtile.mma %{{.*}}, %[[W]] scale %[[SW]], %[[X]] scale %[[SX]] from %[[INSIDE]] : tensor<128x64xf32>
// CHECK:           nvtile.store %{{.*}}[%[[M]], %[[N]]] transposed
func.func @swapped(%a: !values, %s: !scales, %c: memref<300x300xf16>) {
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%c : memref<300x300xf16>) {schedule = #s}
  return
}

// -----

#s = #nvfp4.schedule<target = "sm_100a", tile = [128, 128, 256]>
!a = memref<5x256xi8>
!b = memref<9x256xi8>
!scales = memref<1x8x32x4x4xf8E4M3FN>

// The kernel knows the sizes on which all groups agree. No groups need no launch.
// CHECK-LABEL: func @grouped
// CHECK:         nvtile.launch @{{.*}}(%arg0, %arg2, %arg1, %arg2, %arg3, %arg1, %arg2, %arg1, %arg2, %arg4)
// CHECK-SAME:      extents(%c5, %c9, %c9, %c9)
// CHECK-NEXT:    return
// CHECK:       nvtile.kernel @nvfp4_grouped_matmul [memref<?x256xi8>, {{.*}}, memref<9x256xi8>, {{.*}}, memref<?x9xf16>] {{.*}}problems = 2
// CHECK:         %[[COUNT:.*]] = nvtile.problem_count
// CHECK:         scf.for %[[GROUP:.*]] = %c0 to %[[COUNT]] step %c1
// CHECK:           %[[C:.*]] = nvtile.operand 4 of %[[GROUP]]
// CHECK:           %[[ROWS:.*]] = memref.dim %[[C]], %c0
// CHECK:           scf.forall {{.*}} to (%[[ROWS]]) step (128)
func.func @grouped(%a: !a, %b: !b, %s: !scales, %c: memref<5x9xf16>, %d: memref<9x9xf16>) {
  nvfp4.grouped_matmul lhs(%a, %s, %b, %s : !a, !scales, !b, !scales)
      rhs(%b, %s, %b, %s : !b, !scales, !b, !scales)
      outs(%c, %d : memref<5x9xf16>, memref<9x9xf16>) {schedule = #s}
  nvfp4.grouped_matmul lhs() rhs() outs()
  return
}

// -----

!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>

func.func @no_schedule(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  // expected-error @+1 {{needs a schedule; run --nvfp4-select-schedule}}
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales) outs(%c : memref<?x?xf16>)
  return
}

// -----

!values = tensor<?x?xi8>
!scales = tensor<?x?x32x4x4xf8E4M3FN>

func.func @tensors(%a: !values, %s: !scales, %c: tensor<?x?xf16>) {
  // expected-error @+1 {{expected strided memrefs, but got 'tensor<?x?xi8>'}}
  %r = nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%c : tensor<?x?xf16>) -> tensor<?x?xf16>
  return
}

// -----

!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>

func.func @two_targets(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%c : memref<?x?xf16>) {schedule = #nvfp4.schedule<target = "sm_100a">}
  // expected-error @+1 {{expected a schedule for sm_100a like the module's others, but got one for sm_103a}}
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%c : memref<?x?xf16>) {schedule = #nvfp4.schedule<target = "sm_103a">}
  return
}

// -----

!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>

module {
  // expected-note @+1 {{the nested module}}
  module @inner {
    func.func @nested(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
      // expected-error @+1 {{is in a nested module, which cannot name the kernels}}
      nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
          outs(%c : memref<?x?xf16>) {schedule = #nvfp4.schedule<target = "sm_100a">}
      return
    }
  }
}

// -----

!values = memref<32x32xi8>
!scales = memref<1x1x32x4x4xf8E4M3FN>

// Numbers that a whole tile shares are loaded before its MMAs. The store takes the
// other side inputs.
// CHECK-LABEL: func.func @epilogue
// CHECK:       nvtile.clear_padding
// CHECK:         %[[MULTIPLIER:.*]] = llvm.load
// CHECK:         %[[DIVISOR:.*]] = llvm.load
// CHECK:         %[[SHARED:.*]] = llvm.load
// CHECK:         nvtile.mma
// CHECK-DAG:     arith.extf %[[MULTIPLIER]] : f32 to f64
// CHECK-DAG:     arith.extf %[[DIVISOR]] : f32 to f64
// CHECK:         %[[REST:.*]] = arith.truncf
// CHECK:         nvtile.store {{.*}} quantized({{.*}}) ins(%{{[0-9]+}} : memref<32xf32{{.*}}>)
// CHECK-NEXT:    ^bb0(%[[SUM:.*]]: f32, %[[BIAS:.*]]: f32):
// CHECK-NEXT:      %[[MOVED:.*]] = arith.mulf %[[SUM]], %{{.*}} fastmath<reassoc>
// CHECK-NEXT:      %[[SCALED:.*]] = arith.mulf %[[MOVED]], %[[REST]]
// CHECK-NEXT:      math.fma %[[SCALED]], %[[SHARED]], %[[BIAS]]
func.func @epilogue(%a: !values, %s: !scales, %g: memref<f32>, %bias: memref<32xf32>,
    %c: memref<32x16xi8>, %sc: !scales) {
  nvfp4.matmul lhs(%a, %s : !values, !scales) multiplier(%g : memref<f32>)
      rhs(%a, %s : !values, !scales) divisor(%g : memref<f32>)
      outs(%c, %sc : memref<32x16xi8>, !scales)
      epilogue ins(%g[], %bias[n] : memref<f32>, memref<32xf32>) {
  ^bb0(%sum: f32, %factor: f32, %shift: f32):
    %0 = math.fma %sum, %factor, %shift : f32
    nvfp4.yield %0 : f32
  } {schedule = #nvfp4.schedule<target = "sm_100a">}
  return
}
