// Raising and fusion leave nothing that lacks a kernel.

// RUN: nvfp4-opt %root/examples/swiglu-compiler/layer.mlir -o %t.mlir --nvfp4-pack-arguments \
// RUN:   --raise-to-nvfp4=assume-non-negative-scales --nvfp4-fuse --canonicalize
// RUN: FileCheck %s --implicit-check-not=linalg. --implicit-check-not='= nvfp4.' < %t.mlir
// CHECK: = nvfp4.quantize
// CHECK: = nvfp4.gated_matmul {{.*}} -> tensor<?x96xi8>, tensor<?x3x32x4x4xf8E4M3FN>
// CHECK: = nvfp4.matmul {{.*}} multiplier(%arg7 : tensor<f32>) {{.*}} epilogue ins(%arg0[m, n] :

// RUN: nvfp4-run %t.mlir --device=sim --size m=37 --check
// RUN: nvfp4-run %t.mlir --device=sim --size m=37 --check --target=sm_90a

// RUN: nvfp4-opt %s --nvfp4-fuse | nvfp4-run - --device=sim --check

!v = tensor<8x32xi8>
!s = tensor<1x1x32x4x4xf8E4M3FN>
!c = tensor<8x8xf32>
!e = tensor<2x4x8xf32>

// Side inputs are views of the arguments.
func.func @views(%a: !v, %b: !v, %s: !s, %bias: tensor<1x8xf32>, %residual: !e) -> !e {
  %new = tensor.empty() : !c
  %c = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%b, %s : !v, !s) outs(%new : !c) -> !c
  %x = tensor.expand_shape %c [[0, 1], [2]] output_shape [2, 4, 8] : !c into !e
  %y = linalg.generic {iterator_types = ["parallel", "parallel", "parallel"], indexing_maps = [
        affine_map<(i, j, n) -> (i, j, n)>, affine_map<(i, j, n) -> (0, n)>, affine_map<(i, j, n) -> (i, j, n)>]}
      ins(%x, %bias : !e, tensor<1x8xf32>) outs(%residual : !e) {
  ^bb0(%sum: f32, %shift: f32, %old: f32):
    %0 = arith.addf %sum, %shift : f32
    %1 = math.erf %0 : f32
    %2 = arith.addf %1, %old : f32
    linalg.yield %2 : f32
  } -> !e
  return %y : !e
}
