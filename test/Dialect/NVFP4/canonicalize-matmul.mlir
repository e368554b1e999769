// RUN: nvfp4-opt %s --canonicalize | FileCheck %s

!v = tensor<8x32xi8>
!s = tensor<8x4xf8E4M3FN>
!c = tensor<8x8xf32>
!row = tensor<8xf32>

// CHECK-LABEL: @side_inputs
// CHECK-NEXT: nvfp4.matmul {{.*}} multiplier(%arg3 : tensor<f32>) {{.*}} epilogue ins(%arg2[n] : tensor<8xf32>) {
// CHECK-NEXT: ^bb0(%[[SUM:.*]]: f32, %[[BIAS:.*]]: f32):
// CHECK-NEXT:   %[[K:.*]] = arith.constant 3.0
// CHECK-NEXT:   math.fma %[[SUM]], %[[K]], %[[BIAS]]
// CHECK:      } {note}
func.func @side_inputs(%a: !v, %s: !s, %bias: !row, %g: tensor<f32>, %e: !c) -> !c {
  %threes = arith.constant dense<3.0> : !row
  %any = tensor.cast %bias : !row to tensor<?xf32>
  %c = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%a, %s : !v, !s) multiplier(%g : tensor<f32>) outs(%e : !c)
      epilogue ins(%bias[m], %threes[m], %any[n] : !row, !row, tensor<?xf32>) {
      ^bb0(%sum: f32, %unused: f32, %k: f32, %x: f32):
        %0 = math.fma %sum, %k, %x : f32
        nvfp4.yield %0 : f32
      } {note} -> !c
  return %c : !c
}

// A gated op's default is not the identity.
// CHECK-LABEL: @identity
// CHECK-NEXT: nvfp4.matmul {{.*}} outs(%arg2 : tensor<8x8xf32>) ->
// CHECK-NEXT: nvfp4.gated_matmul {{.*}} epilogue {
func.func @identity(%a: !v, %s: !s, %e: !c) -> (!c, !c) {
  %c = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%a, %s : !v, !s) outs(%e : !c) epilogue ins(%e[m, n] : !c) {
  ^bb0(%sum: f32, %unused: f32):
    nvfp4.yield %sum : f32
  } -> !c
  %d = nvfp4.gated_matmul lhs(%a, %s : !v, !s) gate(%a, %s : !v, !s) up(%a, %s : !v, !s) outs(%e : !c) epilogue {
  ^bb0(%g: f32, %u: f32):
    nvfp4.yield %g : f32
  } -> !c
  return %c, %d : !c, !c
}

!w = tensor<16x32xi8>
!ws = tensor<16x4xf8E4M3FN>
!q = tensor<8x8xi8>
!qs = tensor<8x1xf8E4M3FN>

// CHECK-LABEL: @unused_group
// CHECK-NEXT: %[[R:.*]]:2 = nvfp4.grouped_matmul lhs(%arg1, %arg2 : {{.*}} outs(%arg5, %arg6 : {{.*}} divisor(%arg8 : tensor<f32>)
// CHECK-NEXT: return %[[R]]#1
func.func @unused_group(%a: !v, %b: !v, %s: !s, %w: !w, %sw: !ws, %q: !q, %qs: !qs,
                        %g: tensor<f32>, %h: tensor<f32>) -> !qs {
  %r:4 = nvfp4.grouped_matmul lhs(%a, %s, %b, %s : !v, !s, !v, !s) rhs(%w, %sw, %w, %sw : !w, !ws, !w, !ws)
      outs(%q, %qs, %q, %qs : !q, !qs, !q, !qs) divisor(%g, %h : tensor<f32>, tensor<f32>) -> !q, !qs, !q, !qs
  return %r#3 : !qs
}

// CHECK-LABEL: @no_rows
// CHECK-NEXT: return %arg3, %arg4
func.func @no_rows(%a: tensor<0x64xf16>, %w: !w, %sw: !ws, %q: tensor<0x8xi8>, %qs: tensor<0x1xf8E4M3FN>)
    -> (tensor<0x8xi8>, tensor<0x1xf8E4M3FN>) {
  %r:2 = nvfp4.matmul lhs(%a : tensor<0x64xf16>) rhs(%w, %sw : !w, !ws)
      outs(%q, %qs : tensor<0x8xi8>, tensor<0x1xf8E4M3FN>) -> tensor<0x8xi8>, tensor<0x1xf8E4M3FN>
  return %r#0, %r#1 : tensor<0x8xi8>, tensor<0x1xf8E4M3FN>
}

// CHECK-LABEL: @rows_of_no_expert
// CHECK:      %[[ZEROS:.*]] = linalg.fill
// CHECK-NEXT: nvfp4.ragged_matmul {{.*}} outs(%[[ZEROS]] :
func.func @rows_of_no_expert(%a: !v, %s: !s, %w: tensor<2x8x32xi8>, %sw: tensor<2x8x4xf8E4M3FN>,
                             %o: tensor<3xi32>, %e: !c) -> !c {
  %zero = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zero : f32) outs(%e : !c) -> !c
  %c = nvfp4.ragged_matmul lhs(%a, %s : !v, !s) rhs(%w, %sw : tensor<2x8x32xi8>, tensor<2x8x4xf8E4M3FN>)
      offsets(%o : tensor<3xi32>) outs(%zeros : !c) -> !c
  return %c : !c
}
