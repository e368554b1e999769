// RUN: nvfp4-opt %s --nvfp4-fuse --verify-diagnostics -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: %python %S/Inputs/check_same_results.py %s %t.mlir

!v = tensor<8x32xi8>
!s = tensor<1x1x32x4x4xf8E4M3FN>
!c = tensor<8x8xf32>
!h = tensor<8x8xf16>
#id = affine_map<(i, j) -> (i, j)>

// CHECK-LABEL: @one_generic
// CHECK-NEXT: %[[C:.*]] = nvfp4.gated_matmul lhs(%arg0, %arg3 : {{.*}} gate(%arg1, %arg3 : {{.*}} up(%arg2, %arg3 : {{.*}} outs(%arg4 :
// CHECK-NEXT: return %[[C]]
func.func @one_generic(%a: !v, %wg: !v, %wu: !v, %s: !s, %out: !h) -> !h {
  %e = tensor.empty() : !c
  %gate = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%wg, %s : !v, !s) outs(%e : !c) -> !c
  %up = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%wu, %s : !v, !s) outs(%e : !c) -> !c
  %c = linalg.generic {indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}
      ins(%up, %gate : !c, !c) outs(%out : !h) {
  ^bb0(%u: f32, %g: f32, %unused: f16):
    %one = arith.constant 1.0 : f32
    %0 = arith.negf %g : f32
    %1 = math.exp %0 : f32
    %2 = arith.addf %1, %one : f32
    %sigmoid = arith.divf %one, %2 : f32
    %silu = arith.mulf %sigmoid, %g : f32
    %3 = arith.mulf %u, %silu : f32
    %4 = arith.truncf %3 : f32 to f16
    linalg.yield %4 : f16
  } -> !h
  return %c : !h
}

// Each matmul has its own copy of the blocked scales, as after raising.
// CHECK-LABEL: @many_ops
// CHECK-NOT:  {{linalg|math|nvfp4.matmul}}
// CHECK:      %[[C:.*]] = nvfp4.gated_matmul {{.*}} -> tensor<8x8xf32>
// CHECK-NEXT: %[[E:.*]] = tensor.expand_shape %[[C]]
// CHECK-NEXT: return %[[E]]
!e = tensor<2x4x8xf32>
func.func @many_ops(%a: !v, %wg: !v, %wu: !v, %rows: tensor<8x4xf8E4M3FN>, %sw: !s) -> !e {
  %0 = tensor.empty() : !s
  %1 = tensor.empty() : !s
  %s0 = nvfp4.block_scales ins(%rows : tensor<8x4xf8E4M3FN>) outs(%0 : !s) -> !s
  %s1 = nvfp4.block_scales ins(%rows : tensor<8x4xf8E4M3FN>) outs(%1 : !s) -> !s
  %e = tensor.empty() : !c
  %gate = nvfp4.matmul lhs(%a, %s0 : !v, !s) rhs(%wg, %sw : !v, !s) outs(%e : !c) -> !c
  %up = nvfp4.matmul lhs(%a, %s1 : !v, !s) rhs(%wu, %sw : !v, !s) outs(%e : !c) -> !c
  %g = tensor.expand_shape %gate [[0, 1], [2]] output_shape [2, 4, 8] : !c into !e
  %u = tensor.expand_shape %up [[0, 1], [2]] output_shape [2, 4, 8] : !c into !e
  %one = arith.constant 1.0 : f32
  %minus = arith.constant dense<-1.0> : !e
  %t = tensor.empty() : !e
  %ones = linalg.fill ins(%one : f32) outs(%t : !e) -> !e
  %2 = arith.mulf %g, %minus : !e
  %3 = linalg.exp ins(%2 : !e) outs(%t : !e) -> !e
  %4 = linalg.add ins(%ones, %3 : !e, !e) outs(%t : !e) -> !e
  %silu = linalg.div ins(%g, %4 : !e, !e) outs(%t : !e) -> !e
  %c = linalg.mul ins(%silu, %u : !e, !e) outs(%u : !e) -> !e
  return %c : !e
}

// CHECK-LABEL: @result_is_also_rounded
// CHECK:      %[[C:.*]] = nvfp4.gated_matmul {{.*}} -> tensor<8x8xf32>
// CHECK-NEXT: arith.truncf %[[C]]
func.func @result_is_also_rounded(%a: !v, %b: !v, %s: !s, %e: !c) -> (!c, !h) {
  %g = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%a, %s : !v, !s) outs(%e : !c) -> !c
  %u = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%b, %s : !v, !s) outs(%e : !c) -> !c
  %zeros = arith.constant dense<0.0> : !c
  %ones = arith.constant dense<1.0> : !c
  %0 = arith.subf %zeros, %g : !c
  %1 = math.exp %0 : !c
  %2 = arith.addf %1, %ones : !c
  %3 = arith.mulf %g, %u : !c
  %c = arith.divf %3, %2 : !c
  // expected-remark @below {{not fused into nvfp4.gated_matmul: its result has another user}}
  %h = arith.truncf %c : !c to !h
  // expected-note @below {{used here}}
  return %c, %h : !c, !h
}

// CHECK-LABEL: @different_lhs
// CHECK: %[[U:.*]] = nvfp4.matmul lhs(%arg1,
// CHECK: nvfp4.matmul lhs(%arg0, {{.*}} epilogue ins(%[[U]][m, n] :
func.func @different_lhs(%a: !v, %b: !v, %s: !s, %e: !c) -> !c {
  %g = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%a, %s : !v, !s) outs(%e : !c) -> !c
  %u = nvfp4.matmul lhs(%b, %s : !v, !s) rhs(%b, %s : !v, !s) outs(%e : !c) -> !c
  %constant = arith.constant dense<1.0> : !c
  %0 = arith.negf %g : !c
  %1 = math.exp %0 : !c
  %2 = arith.addf %1, %constant : !c
  %silu = arith.divf %g, %2 : !c
  %c = arith.mulf %silu, %u : !c
  return %c : !c
}

// CHECK-LABEL: @scheduled
// CHECK: %[[U:.*]] = nvfp4.matmul {{.*}} {schedule =
// CHECK: nvfp4.matmul {{.*}} epilogue ins(%[[U]][m, n] :
func.func @scheduled(%a: !v, %b: !v, %s: !s, %e: !c) -> !c {
  %g = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%a, %s : !v, !s) outs(%e : !c) -> !c
  %u = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%b, %s : !v, !s) outs(%e : !c)
      {schedule = #nvfp4.schedule<target = "sm_100a">} -> !c
  %constant = arith.constant dense<1.0> : !c
  %0 = arith.negf %g : !c
  %1 = math.exp %0 : !c
  %2 = arith.addf %1, %constant : !c
  %silu = arith.divf %g, %2 : !c
  %c = arith.mulf %silu, %u : !c
  return %c : !c
}

// CHECK-LABEL: @silu_is_returned
// CHECK: %[[SILU:.*]] = nvfp4.matmul {{.*}} epilogue {
// CHECK: %[[C:.*]] = nvfp4.matmul {{.*}} epilogue ins(%[[SILU]][m, n] :
// CHECK: return %[[C]], %[[SILU]]
func.func @silu_is_returned(%a: !v, %b: !v, %s: !s, %e: !c) -> (!c, !c) {
  %g = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%a, %s : !v, !s) outs(%e : !c) -> !c
  %u = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%b, %s : !v, !s) outs(%e : !c) -> !c
  %constant = arith.constant dense<1.0> : !c
  %0 = arith.negf %g : !c
  %1 = math.exp %0 : !c
  %2 = arith.addf %1, %constant : !c
  %silu = arith.divf %g, %2 : !c
  %c = arith.mulf %silu, %u : !c
  return %c, %silu : !c, !c
}

// CHECK-LABEL: @not_a_sigmoid
// CHECK: nvfp4.gated_matmul {{.*}} epilogue {
func.func @not_a_sigmoid(%a: !v, %b: !v, %s: !s, %e: !c) -> !c {
  %g = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%a, %s : !v, !s) outs(%e : !c) -> !c
  %u = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%b, %s : !v, !s) outs(%e : !c) -> !c
  %constant = arith.constant dense<2.0> : !c
  %0 = arith.negf %g : !c
  %1 = math.exp %0 : !c
  %2 = arith.addf %1, %constant : !c
  %silu = arith.divf %g, %2 : !c
  %c = arith.mulf %silu, %u : !c
  return %c : !c
}

// CHECK-LABEL: @transposed_gate
// CHECK: %[[SILU:.*]] = arith.divf
// CHECK: nvfp4.matmul {{.*}} epilogue ins(%[[SILU]][m, n] :
func.func @transposed_gate(%a: !v, %b: !v, %s: !s, %e: !c) -> !c {
  %g = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%a, %s : !v, !s) outs(%e : !c) -> !c
  %u = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%b, %s : !v, !s) outs(%e : !c) -> !c
  %t = linalg.transpose ins(%g : !c) outs(%e : !c) permutation = [1, 0]
  %constant = arith.constant dense<1.0> : !c
  %0 = arith.negf %g : !c
  %1 = math.exp %0 : !c
  %2 = arith.addf %1, %constant : !c
  // expected-remark @below {{the product is transposed or broadcast}}
  %silu = arith.divf %t, %2 : !c
  %c = arith.mulf %silu, %u : !c
  return %c : !c
}

!x = tensor<8x64xf16>

// CHECK-LABEL: @wide_lhs
// CHECK: nvfp4.gated_matmul lhs(%arg0 : tensor<8x64xf16>) gate(%arg1, %arg3 : {{.*}} up(%arg2, %arg3 :
func.func @wide_lhs(%x: !x, %wg: !v, %wu: !v, %s: !s, %e: !c) -> !c {
  %g = nvfp4.matmul lhs(%x : !x) rhs(%wg, %s : !v, !s) outs(%e : !c) -> !c
  %u = nvfp4.matmul lhs(%x : !x) rhs(%wu, %s : !v, !s) outs(%e : !c) -> !c
  %one = arith.constant dense<1.0> : !c
  %0 = arith.negf %g : !c
  %1 = math.exp %0 : !c
  %2 = arith.addf %1, %one : !c
  %silu = arith.divf %g, %2 : !c
  %c = arith.mulf %silu, %u : !c
  return %c : !c
}
