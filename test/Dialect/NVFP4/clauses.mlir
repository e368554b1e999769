// RUN: nvfp4-opt %s | nvfp4-opt | FileCheck %s
// RUN: nvfp4-opt %s --mlir-print-op-generic | nvfp4-opt | FileCheck %s
// RUN: nvfp4-opt %s --emit-bytecode | nvfp4-opt --canonicalize | FileCheck %s

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!b = memref<32x32xi8>
!sb = memref<32x4xf8E4M3FN>
!w = memref<3x32x32xi8>
!sw = memref<3x32x4xf8E4M3FN>
!c = memref<5x32xf16>

// CHECK-LABEL: @gated
// CHECK: lhs(%arg0, %arg1 : {{.*}}) multiplier(%arg4 : memref<f32>) divisor(%arg4 : memref<f32>) gate(
// CHECK-SAME: up({{.*}}) divisor(%arg4 : memref<f32>) outs(%arg5, %arg6 : {{.*}}) multiplier(%arg4 : memref<f32>)
// CHECK-SAME: epilogue ins(%arg7[n, m], %arg4[] : memref<32x5xf32>, memref<f32>) {
// CHECK: arith.constant 7.0
// CHECK: nvfp4.yield
func.func @gated(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %g: memref<f32>,
    %v: memref<5x16xi8>, %s: memref<5x2xf8E4M3FN>, %t: memref<32x5xf32>) {
  nvfp4.gated_matmul
      lhs(%a, %sa : !a, !sa) multiplier(%g : memref<f32>) divisor(%g : memref<f32>)
      gate(%b, %sb : !b, !sb) up(%b, %sb : !b, !sb) divisor(%g : memref<f32>)
      outs(%v, %s : memref<5x16xi8>, memref<5x2xf8E4M3FN>) multiplier(%g : memref<f32>)
      epilogue ins(%t[n, m], %g[] : memref<32x5xf32>, memref<f32>) {
  ^bb0(%gate: f32, %up: f32, %x: f32, %y: f32):
    %limit = arith.constant 7.0 : f32
    %0 = arith.minimumf %gate, %limit : f32
    %1 = math.fma %0, %up, %x : f32
    %2 = arith.mulf %1, %y : f32
    nvfp4.yield %2 : f32
  }
  return
}

// CHECK-LABEL: @ragged
// CHECK: multiplier(%arg4 : memref<3xf32>) offsets(%arg5 : memref<4xi32>) scale_offsets(%arg6 : memref<3xi32>)
// CHECK-SAME: epilogue ins(%arg7[e, n] : memref<3x32xf32>) {
func.func @ragged(%a: !a, %sa: memref<3x1x32x4x4xf8E4M3FN>, %w: !w, %sw: !sw,
    %g: memref<3xf32>, %o: memref<4xi32>, %so: memref<3xi32>,
    %bias: memref<3x32xf32>, %c: !c) {
  nvfp4.ragged_matmul lhs(%a, %sa : !a, memref<3x1x32x4x4xf8E4M3FN>)
      rhs(%w, %sw : !w, !sw) multiplier(%g : memref<3xf32>)
      offsets(%o : memref<4xi32>) scale_offsets(%so : memref<3xi32>)
      outs(%c : !c) epilogue ins(%bias[e, n] : memref<3x32xf32>) {
  ^bb0(%sum: f32, %shift: f32):
    %0 = arith.addf %sum, %shift : f32
    nvfp4.yield %0 : f32
  }
  return
}
