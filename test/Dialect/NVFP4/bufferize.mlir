// RUN: nvfp4-opt %s --one-shot-bufferize=bufferize-function-boundaries --cse --canonicalize | FileCheck %s

!values = tensor<8x32xi8>
!scales = tensor<1x1x32x4x4xf8E4M3FN>
!out = tensor<8x8xf32>

// CHECK-LABEL: @among_linalg
// CHECK-SAME:  %[[OUT:[a-z0-9]+]]: memref<8x8xf32, {{[^%]*}}, %[[STREAM:.*]]: i64, %[[SCRATCH:.*]]: memref<?xi8>
// CHECK-NEXT:  %[[BLOCKED:.*]] = memref.alloc()
// CHECK-NEXT:  nvfp4.block_scales {{.*}} outs(%[[BLOCKED]] :
// CHECK-NEXT:  nvfp4.gated_matmul lhs(%{{.*}}, %[[BLOCKED]] : {{.*}} outs(%[[OUT]] : {{.*}} stream(%[[STREAM]]) workspace(%[[SCRATCH]] : {{.*}} {schedule = #schedule}
// CHECK-NEXT:  linalg.abs ins(%[[OUT]] : {{.*}} outs(%[[OUT]] :
func.func @among_linalg(%a: !values, %rows: tensor<8x4xf8E4M3FN>, %out: !out,
                        %stream: i64, %scratch: memref<?xi8>) -> !out {
  %e = tensor.empty() : !scales
  %s = nvfp4.block_scales ins(%rows : tensor<8x4xf8E4M3FN>) outs(%e : !scales) -> !scales
  %c = nvfp4.gated_matmul lhs(%a, %s : !values, !scales) gate(%a, %s : !values, !scales)
      up(%a, %s : !values, !scales) outs(%out : !out)
      stream(%stream) workspace(%scratch : memref<?xi8>)
      {schedule = #nvfp4.schedule<target = "sm_100a">} -> !out
  %d = linalg.abs ins(%c : !out) outs(%c : !out) -> !out
  return %d : !out
}

// The old contents are still needed, but not by the matmul.
// CHECK-LABEL: @no_copy
// CHECK-NEXT:  %[[NEW:.*]] = memref.alloc()
// CHECK-NEXT:  nvfp4.matmul {{.*}} outs(%[[NEW]] :
// CHECK-NEXT:  return
func.func @no_copy(%a: !values, %s: !scales, %out: !out) -> (!out, !out) {
  %c = nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%out : !out) -> !out
  return %c, %out : !out, !out
}

// CHECK-LABEL: @groups_do_not_share_an_output
// CHECK:       %[[X:.*]] = memref.alloc()
// CHECK:       nvfp4.grouped_matmul {{.*}} outs(%arg2, %[[X]] :
func.func @groups_do_not_share_an_output(%a: !values, %s: !scales, %out: !out) -> (!out, !out) {
  %c:2 = nvfp4.grouped_matmul lhs(%a, %s, %a, %s : !values, !scales, !values, !scales)
      rhs(%a, %s, %a, %s : !values, !scales, !values, !scales)
      outs(%out, %out : !out, !out) -> !out, !out
  return %c#0, %c#1 : !out, !out
}

// CHECK-LABEL: @output_does_not_alias_input
// CHECK:       memref.copy %{{.*}}, %[[COPY:[a-z_0-9]+]] :
// CHECK:       nvfp4.block_scales ins(%[[COPY]] :
func.func @output_does_not_alias_input(%both: tensor<512xf8E4M3FN>) -> !scales {
  %rows = tensor.expand_shape %both [[0, 1]] output_shape [128, 4]
      : tensor<512xf8E4M3FN> into tensor<128x4xf8E4M3FN>
  %out = tensor.expand_shape %both [[0, 1, 2, 3, 4]] output_shape [1, 1, 32, 4, 4]
      : tensor<512xf8E4M3FN> into !scales
  %s = nvfp4.block_scales ins(%rows : tensor<128x4xf8E4M3FN>) outs(%out : !scales) -> !scales
  return %s : !scales
}

// CHECK-LABEL: @slices_become_views
// CHECK-NOT:   memref.{{alloc|copy}}
// CHECK:       nvfp4.matmul lhs(%{{.*}} : memref<8x32xi8, strided<[?, ?], offset: ?>>
// CHECK-NOT:   memref.{{alloc|copy}}
func.func @slices_become_views(%wide: tensor<8x64xi8>, %s: !scales, %all: tensor<8x16xf32>) -> tensor<8x16xf32> {
  %a = tensor.extract_slice %wide[0, 32] [8, 32] [1, 1] : tensor<8x64xi8> to !values
  %out = tensor.extract_slice %all[0, 8] [8, 8] [1, 1] : tensor<8x16xf32> to !out
  %c = nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%out : !out) -> !out
  %r = tensor.insert_slice %c into %all[0, 8] [8, 8] [1, 1] : !out into tensor<8x16xf32>
  return %r : tensor<8x16xf32>
}

// CHECK-LABEL: @residual_in_place
// CHECK-NEXT:  nvfp4.matmul {{.*}} multiplier(%arg3 : memref<f32{{.*}} outs(%arg2 : {{.*}} epilogue ins(%arg2[m, n] :
// CHECK:         arith.addf
func.func @residual_in_place(%a: !values, %s: !scales, %x: !out, %g: tensor<f32>) -> !out {
  %c = nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales) multiplier(%g : tensor<f32>)
      outs(%x : !out) epilogue ins(%x[m, n] : !out) {
      ^bb0(%sum: f32, %old: f32):
        %0 = arith.addf %sum, %old : f32
        nvfp4.yield %0 : f32
      } -> !out
  return %c : !out
}

// CHECK-LABEL: @transposed_residual
// CHECK-NEXT:  %[[NEW:.*]] = memref.alloc()
// CHECK-NEXT:  nvfp4.matmul {{.*}} outs(%[[NEW]] : {{.*}} epilogue ins(%arg2[n, m] :
func.func @transposed_residual(%a: !values, %s: !scales, %x: !out) -> !out {
  %c = nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%x : !out) epilogue ins(%x[n, m] : !out) {
      ^bb0(%sum: f32, %old: f32):
        %0 = arith.addf %sum, %old : f32
        nvfp4.yield %0 : f32
      } -> !out
  return %c : !out
}

!experts = tensor<2x16x32xi8>
!expert_scales = tensor<2x16x4xf8E4M3FN>
!packed = tensor<8x8xi8>

// Rows of no expert keep their values. The scales held none.
// CHECK-LABEL: @ragged_reads_outs
// CHECK-DAG:   %[[SCALES:.*]] = memref.alloc() {{.*}}f8E4M3FN>
// CHECK-DAG:   memref.copy %arg5, %[[COPY:[a-z_0-9]+]] :
// CHECK-NOT:   memref.copy
// CHECK:       nvfp4.ragged_matmul {{.*}} outs(%[[COPY]], %[[SCALES]] :
func.func @ragged_reads_outs(%a: !values, %s: !scales, %w: !experts, %sw: !expert_scales,
                             %o: tensor<3xi32>, %old: !packed) -> (!packed, !scales, !packed) {
  %e = tensor.empty() : !scales
  %c:2 = nvfp4.ragged_matmul lhs(%a, %s : !values, !scales) rhs(%w, %sw : !experts, !expert_scales)
      offsets(%o : tensor<3xi32>) outs(%old, %e : !packed, !scales) -> !packed, !scales
  return %c#0, %c#1, %old : !packed, !scales, !packed
}
