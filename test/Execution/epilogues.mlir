// RUN: %run %s --check | FileCheck %s

!a = memref<37x48xi8>
!sa = memref<1x2x32x4x4xf8E4M3FN>
!b = memref<144x48xi8>
!sb = memref<2x2x32x4x4xf8E4M3FN>
!c = memref<37x144xbf16>
!bias = memref<144xbf16>

// CHECK: bias_gelu: 5328 outputs match
func.func @bias_gelu(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c, %bias: !bias) {
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%c : !c)
      epilogue ins(%bias[n] : !bias) {
  ^bb0(%sum: f32, %shift: bf16):
    %half = arith.constant 0.5 : f32
    %root = arith.constant 0.70710678 : f32
    %0 = arith.extf %shift : bf16 to f32
    %x = arith.addf %sum, %0 : f32
    %1 = arith.mulf %x, %root : f32
    %2 = math.erf %1 : f32
    %3 = math.fma %2, %half, %half : f32
    %4 = arith.mulf %x, %3 : f32
    nvfp4.yield %4 : f32
  }
  return
}

// CHECK: squared_relu: 5328 outputs match
func.func @squared_relu(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c) {
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%c : !c)
      epilogue {
  ^bb0(%sum: f32):
    %zero = arith.constant 0.0 : f32
    %0 = arith.maximumf %sum, %zero : f32
    %1 = arith.mulf %0, %0 : f32
    nvfp4.yield %1 : f32
  }
  return
}

// CHECK: clamped_swiglu: 5328 outputs match
func.func @clamped_swiglu(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c, %u: !b, %su: !sb) {
  nvfp4.gated_matmul lhs(%a, %sa : !a, !sa) gate(%b, %sb : !b, !sb)
      up(%u, %su : !b, !sb) outs(%c : !c)
      epilogue {
  ^bb0(%gate: f32, %up: f32):
    %high = arith.constant 7.0 : f32
    %low = arith.constant -7.0 : f32
    %one = arith.constant 1.0 : f32
    %alpha = arith.constant -1.702 : f32
    %g = arith.minimumf %gate, %high : f32
    %clamped = math.clampf %up to [%low, %high] : f32
    %0 = arith.mulf %g, %alpha : f32
    %1 = math.exp %0 : f32
    %2 = arith.addf %1, %one : f32
    %3 = arith.divf %g, %2 : f32
    %4 = math.fma %3, %clamped, %3 : f32
    nvfp4.yield %4 : f32
  }
  return
}

// CHECK: strided_residual: 5328 outputs match
func.func @strided_residual(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c,
    %x: memref<37x144xf16, strided<[301, 2], offset: 1>>) {
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%c : !c)
      epilogue ins(%x[m, n] : memref<37x144xf16, strided<[301, 2], offset: 1>>) {
  ^bb0(%sum: f32, %residual: f16):
    %0 = arith.extf %residual : f16 to f32
    %1 = arith.addf %sum, %0 : f32
    nvfp4.yield %1 : f32
  }
  return
}

// CHECK: constant: 5328 outputs match
func.func @constant(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c) {
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%c : !c)
      epilogue {
  ^bb0(%sum: f32):
    %0 = arith.constant 3.0 : f32
    nvfp4.yield %0 : f32
  }
  return
}

// CHECK: in_place: 5328 outputs match
func.func @in_place(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c) {
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%c : !c)
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%c : !c)
      epilogue ins(%c[m, n] : !c) {
  ^bb0(%sum: f32, %earlier: bf16):
    %0 = arith.extf %earlier : bf16 to f32
    %1 = arith.addf %sum, %0 : f32
    nvfp4.yield %1 : f32
  }
  return
}
