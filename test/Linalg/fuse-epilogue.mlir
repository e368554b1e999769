// RUN: nvfp4-opt %s --nvfp4-fuse --verify-diagnostics -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=linalg. < %t.mlir
// RUN: %python %S/Inputs/check_same_results.py %s %t.mlir

!v = tensor<8x32xi8>
!s = tensor<8x4xf8E4M3FN>
!c = tensor<8x8xf32>
!h = tensor<8x8xf16>
!row = tensor<8xf32>
#id = affine_map<(i, j) -> (i, j)>
#swap = affine_map<(i, j) -> (j, i)>

// CHECK-LABEL: @bias_gelu_residual
// CHECK:      %[[C:.*]] = nvfp4.matmul {{.*}} outs(%arg5 : tensor<8x8xf16>) epilogue ins(%arg3[n], %arg4[m, n] : tensor<8xf16>, tensor<8x8xf32>)
// CHECK:        math.tanh
// CHECK:        %[[Y:.*]] = arith.addf
// CHECK-NEXT:   nvfp4.yield %[[Y]]
// CHECK:      return %[[C]]
func.func @bias_gelu_residual(%a: !v, %b: !v, %s: !s, %bias: tensor<8xf16>, %r: !c, %out: !h) -> !h {
  %e = tensor.empty() : !c
  %c = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%b, %s : !v, !s) outs(%e : !c) -> !c
  %wide = arith.extf %bias : tensor<8xf16> to !row
  %biases = linalg.broadcast ins(%wide : !row) outs(%e : !c) dimensions = [0]
  %x = linalg.add ins(%c, %biases : !c, !c) outs(%e : !c) -> !c
  %half = arith.constant 0.5 : f32
  %halves = linalg.fill ins(%half : f32) outs(%e : !c) -> !c
  %t = linalg.elementwise kind=#linalg.elementwise_kind<tanh> ins(%x : !c) outs(%e : !c) -> !c
  %g = linalg.map ins(%x, %t, %halves : !c, !c, !c) outs(%e : !c) (%v: f32, %w: f32, %k: f32, %unused: f32) {
    %0 = math.fma %w, %half, %k : f32
    %1 = arith.mulf %v, %0 : f32
    linalg.yield %1 : f32
  }
  %sum = arith.addf %g, %r : !c
  %y = linalg.copy ins(%sum : !c) outs(%out : !h) -> !h
  return %y : !h
}

// CHECK-LABEL: @rounding_is_kept
// CHECK:      ^bb0(%[[SUM:.*]]: f32):
// CHECK-NEXT:   %[[H:.*]] = arith.truncf %[[SUM]] : f32 to f16
// CHECK-NEXT:   arith.mulf %[[H]], %[[H]] : f16
func.func @rounding_is_kept(%a: !v, %b: !v, %s: !s, %e: !h) -> !c {
  %c = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%b, %s : !v, !s) outs(%e : !h) -> !h
  %square = arith.mulf %c, %c : !h
  %y = arith.extf %square : !h to !c
  return %y : !c
}

// CHECK-LABEL: @only_a_rounding
// CHECK: nvfp4.matmul {{.*}} outs(%{{.*}} : tensor<8x8xf16>) {schedule = {{.*}}} -> tensor<8x8xf16>
func.func @only_a_rounding(%a: !v, %b: !v, %s: !s, %e: !c) -> !h {
  %c = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%b, %s : !v, !s) outs(%e : !c)
      {schedule = #nvfp4.schedule<target = "sm_100a">} -> !c
  %y = arith.truncf %c : !c to !h
  return %y : !h
}

// The loops run in the other order, and the last operand is computed late.
// CHECK-LABEL: @maps
// CHECK:      %[[LATE:.*]] = tensor.extract_slice %arg6[8]
// CHECK:      %[[TOP:.*]] = tensor.extract_slice %arg5[0, 0] [1, 8] [1, 1] : tensor<1x8xf32> to tensor<8xf32>
// CHECK:      epilogue ins(%arg3[n, m], %arg4[], %[[TOP]][n], %[[LATE]][m], %arg7[m, n] :
func.func @maps(%a: !v, %b: !v, %s: !s, %t: !c, %alpha: tensor<f32>, %top: tensor<1x8xf32>,
                %long: tensor<16xf32>, %init: !c) -> !c {
  %c = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%b, %s : !v, !s) outs(%init : !c) -> !c
  %late = tensor.extract_slice %long[8] [8] [1] : tensor<16xf32> to !row
  %k = tensor.extract %alpha[] : tensor<f32>
  %y = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [
        #swap, #id, affine_map<(i, j) -> ()>, affine_map<(i, j) -> (0, i)>, affine_map<(i, j) -> (j)>, #swap]}
      ins(%c, %t, %k, %top, %late : !c, !c, f32, tensor<1x8xf32>, !row) outs(%init : !c) {
  ^bb0(%x: f32, %xt: f32, %xk: f32, %xn: f32, %xm: f32, %old: f32):
    %0 = arith.subf %x, %xt : f32
    %1 = arith.mulf %0, %xk : f32
    %2 = arith.maximumf %1, %xn : f32
    %3 = arith.mulf %2, %xm : f32
    %4 = arith.addf %3, %old : f32
    linalg.yield %4 : f32
  } -> !c
  return %y : !c
}

// CHECK-LABEL: @longer_epilogue
// CHECK:     nvfp4.matmul {{.*}} divisor(%arg4 : {{.*}} epilogue ins(%arg3[m], %arg3[n] :
// CHECK:       arith.select
func.func @longer_epilogue(%a: !v, %b: !v, %s: !s, %r: !row, %g: tensor<f32>, %e: !c) -> !c {
  %c = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%b, %s : !v, !s) divisor(%g : tensor<f32>) outs(%e : !c)
      epilogue ins(%r[m] : !row) {
      ^bb0(%sum: f32, %x: f32):
        %0 = arith.mulf %sum, %x : f32
        nvfp4.yield %0 : f32
      } -> !c
  %zeros = arith.constant dense<0.0> : !c
  %positive = arith.cmpf ogt, %c, %zeros : !c
  %other = linalg.broadcast ins(%r : !row) outs(%e : !c) dimensions = [0]
  %y = arith.select %positive, %c, %other : tensor<8x8xi1>, !c
  return %y : !c
}

// CHECK-LABEL: @reshaped
// CHECK:      %[[FLAT:.*]] = tensor.collapse_shape %arg4 {{\[}}[0, 1], [2]]
// CHECK:      %[[C:.*]] = nvfp4.matmul {{.*}} epilogue ins(%arg3[n], %[[FLAT]][m, n] :
// CHECK:      tensor.expand_shape %[[C]]
!e = tensor<2x4x8xf32>
func.func @reshaped(%a: !v, %b: !v, %s: !s, %bias: !row, %r: !e, %e: !c) -> !e {
  %c = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%b, %s : !v, !s) outs(%e : !c) -> !c
  %x = tensor.expand_shape %c [[0, 1], [2]] output_shape [2, 4, 8] : !c into !e
  %biases = linalg.broadcast ins(%bias : !row) outs(%r : !e) dimensions = [0, 1]
  %0 = arith.addf %x, %biases : !e
  %y = arith.mulf %0, %r : !e
  return %y : !e
}

// CHECK-LABEL: @batched_and_dynamic
// CHECK: epilogue ins(%arg2[b, n] :
!bv = tensor<3x?x32xi8>
!bs = tensor<3x?x4xf8E4M3FN>
!bc = tensor<3x?x?xf32>
func.func @batched_and_dynamic(%a: !bv, %s: !bs, %bias: tensor<3x?xf32>, %e: !bc) -> tensor<3x2x?xf32> {
  %c = nvfp4.matmul lhs(%a, %s : !bv, !bs) rhs(%a, %s : !bv, !bs) outs(%e : !bc) -> !bc
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %m = tensor.dim %c, %c1 : !bc
  %n = tensor.dim %c, %c2 : !bc
  %t = tensor.empty(%m, %n) : !bc
  %biases = linalg.broadcast ins(%bias : tensor<3x?xf32>) outs(%t : !bc) dimensions = [1]
  %0 = tensor.cast %c : !bc to tensor<3x2x?xf32>
  %1 = tensor.cast %biases : !bc to tensor<3x2x?xf32>
  %y = arith.addf %0, %1 : tensor<3x2x?xf32>
  return %y : tensor<3x2x?xf32>
}

// The first matmul shares nothing, and must not keep the others from pairing.
// CHECK-LABEL: @clamped_gate
// CHECK:      %[[H:.*]] = nvfp4.gated_matmul {{.*}} gate(%arg1, {{.*}} multiplier(%arg5 : {{.*}} up(%arg2, {{.*}} epilogue ins(%arg4[n] :
// CHECK:        arith.minimumf
// CHECK:      nvfp4.matmul lhs(%arg1, {{.*}} epilogue ins(%[[H]][m, n] :
func.func @clamped_gate(%a: !v, %wg: !v, %wu: !v, %s: !s, %bias: !row, %k: tensor<f32>, %e: !c) -> !c {
  %z = nvfp4.matmul lhs(%wg, %s : !v, !s) rhs(%wu, %s : !v, !s) outs(%e : !c) -> !c
  %g = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%wg, %s : !v, !s) multiplier(%k : tensor<f32>) outs(%e : !c) -> !c
  %u = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%wu, %s : !v, !s) outs(%e : !c) -> !c
  %limit = arith.constant dense<0.5> : !c
  %biases = linalg.broadcast ins(%bias : !row) outs(%e : !c) dimensions = [0]
  %0 = arith.minimumf %g, %limit : !c
  %1 = arith.addf %u, %biases : !c
  %2 = arith.mulf %0, %1 : !c
  %y = arith.subf %z, %2 : !c
  return %y : !c
}

!w = tensor<32x32xi8>
!ws = tensor<32x4xf8E4M3FN>
!wc = tensor<8x32xf32>
!wh = tensor<8x32xf16>
!q = tensor<8x16xi8>
!qs = tensor<1x1x32x4x4xf8E4M3FN>

// CHECK-LABEL: @swiglu_to_nvfp4
// CHECK-NEXT: %[[Q:.*]]:2 = nvfp4.gated_matmul {{.*}} outs(%arg6, %arg7 : {{[^)]*}}) divisor(%arg5 : tensor<f32>) ->
// CHECK-NEXT: return %[[Q]]#0, %[[Q]]#1
func.func @swiglu_to_nvfp4(%a: !v, %s: !s, %wg: !w, %wu: !w, %sw: !ws, %g: tensor<f32>, %q: !q, %qs: !qs) -> (!q, !qs) {
  %e = tensor.empty() : !wc
  %c = nvfp4.gated_matmul lhs(%a, %s : !v, !s) gate(%wg, %sw : !w, !ws) up(%wu, %sw : !w, !ws) outs(%e : !wc) -> !wc
  %r:2 = nvfp4.quantize ins(%c : !wc) outs(%q, %qs : !q, !qs) divisor(%g : tensor<f32>) -> !q, !qs
  return %r#0, %r#1 : !q, !qs
}

// CHECK-LABEL: @rounded_to_nvfp4
// CHECK:      nvfp4.matmul {{.*}} outs(%arg4, %arg5 : {{[^)]*}}) epilogue {
// CHECK:        math.absf
// CHECK-NEXT:   arith.truncf
// CHECK-NEXT:   arith.extf
// CHECK-NOT:  nvfp4.quantize
func.func @rounded_to_nvfp4(%a: !v, %s: !s, %w: !w, %sw: !ws, %q: !q, %qs: !qs) -> (!q, !qs) {
  %e = tensor.empty() : !wc
  %c = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%w, %sw : !w, !ws) outs(%e : !wc) -> !wc
  %0 = math.absf %c : !wc
  %h = arith.truncf %0 : !wc to !wh
  %r:2 = nvfp4.quantize ins(%h : !wh) outs(%q, %qs : !q, !qs) -> !q, !qs
  return %r#0, %r#1 : !q, !qs
}

!x = tensor<2x8x32xi8>
!xs = tensor<2x8x4xf8E4M3FN>

// CHECK-LABEL: @experts
// CHECK: nvfp4.ragged_gated_matmul {{.*}} epilogue ins(%arg5[e, n] :
func.func @experts(%a: !v, %s: !s, %wg: !x, %wu: !x, %sw: !xs, %bias: tensor<2x8xf32>) -> !c {
  %o = arith.constant dense<[0, 3, 8]> : tensor<3xi32>
  %e = tensor.empty() : !c
  %g = nvfp4.ragged_matmul lhs(%a, %s : !v, !s) rhs(%wg, %sw : !x, !xs) offsets(%o : tensor<3xi32>) outs(%e : !c)
      epilogue ins(%bias[e, n] : tensor<2x8xf32>) {
      ^bb0(%sum: f32, %x: f32):
        %0 = arith.addf %sum, %x : f32
        nvfp4.yield %0 : f32
      } -> !c
  %u = nvfp4.ragged_matmul lhs(%a, %s : !v, !s) rhs(%wu, %sw : !x, !xs) offsets(%o : tensor<3xi32>) outs(%e : !c) -> !c
  %y = arith.subf %g, %u : !c
  return %y : !c
}
