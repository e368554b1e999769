// RUN: nvfp4-opt %s --split-input-file --verify-diagnostics

!v = memref<16x8xi8>
!s = memref<1x1x32x4x4xf8E4M3FN>
!c = memref<16x16xf16>

func.func @output_is_lhs(%b: !v, %s: !s, %c: !c) {
  // expected-error @+1 {{expected outs not to overlap lhs, but they are one buffer}}
  nvfp4.matmul lhs(%c : !c) rhs(%b, %s : !v, !s) outs(%c : !c)
  return
}

func.func @output_scales_are_read(%a: !v, %s: !s, %v: !v) {
  // expected-error @+1 {{expected outs scales not to overlap lhs scales}}
  nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%a, %s : !v, !s) outs(%v, %s : !v, !s)
  return
}

func.func @transposed_residual(%a: !v, %s: !s, %c: !c) {
  // expected-error @+1 {{expected outs not to overlap side input 1}}
  nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%a, %s : !v, !s) outs(%c : !c)
      epilogue ins(%c[m, n], %c[n, m] : !c, !c) {
  ^bb0(%sum: f32, %x: f16, %y: f16):
    nvfp4.yield %sum : f32
  }
  return
}

func.func @groups_share_an_output(%a: !v, %s: !s, %c: !c) {
  // expected-error @+1 {{expected outs of group 0 not to overlap outs of group 1}}
  nvfp4.grouped_matmul lhs(%a, %s, %a, %s : !v, !s, !v, !s)
      rhs(%a, %s, %a, %s : !v, !s, !v, !s) outs(%c, %c : !c, !c)
  return
}

// -----

!v = tensor<2x16xi8>
!s = tensor<2x2xf8E4M3FN>
!x = tensor<2x32xf32>

func.func @negative_constant(%v: !v, %x: !x) -> !x {
  %s = arith.constant dense<[[1.0, -0.0], [-2.0, 1.0]]> : !s
  // expected-error @+1 {{expected scales not to be negative, but the one at [1, 0] is}}
  %y = nvfp4.dequantize ins(%v, %s : !v, !s) outs(%x : !x) -> !x
  return %y : !x
}

// -----

!v = tensor<8x32xi8>
!s = tensor<1x1x32x4x4xf8E4M3FN>
!c = tensor<8x8xf32>

func.func @negative_splat(%v: !v, %t: !s, %c: !c) -> !c {
  %s = arith.constant dense<-1.0> : !s
  // expected-error @+1 {{expected rhs scales not to be negative}}
  %y = nvfp4.matmul lhs(%v, %t : !v, !s) rhs(%v, %s : !v, !s) outs(%c : !c) -> !c
  return %y : !c
}
