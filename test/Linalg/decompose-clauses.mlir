// RUN: nvfp4-opt %s --nvfp4-decompose -o %t.mlir
// RUN: not grep nvfp4 %t.mlir
// RUN: %python %S/Inputs/check_clauses.py %t.mlir

!bv = tensor<2x?x32xi8>
!bs = tensor<2x?x4xf8E4M3FN>
!bc = tensor<2x?x?xf32>

func.func @epilogue(%a: !bv, %sa: !bs, %g: !bv, %sg: !bs, %u: !bv, %su: !bs,
                    %ka: tensor<f32>, %kg: tensor<2xf32>, %ku: tensor<2xf32>,
                    %bias: tensor<2x?xf16>, %x: tensor<?x?xf32>, %out: !bc) -> !bc {
  %c = nvfp4.gated_matmul lhs(%a, %sa : !bv, !bs) divisor(%ka : tensor<f32>)
      gate(%g, %sg : !bv, !bs) multiplier(%kg : tensor<2xf32>) up(%u, %su : !bv, !bs) divisor(%ku : tensor<2xf32>)
      outs(%out : !bc) epilogue ins(%bias[b, n], %x[n, m] : tensor<2x?xf16>, tensor<?x?xf32>) {
      ^bb0(%gate: f32, %up: f32, %shift: f16, %factor: f32):
        %0 = arith.extf %shift : f16 to f32
        %1 = math.fma %gate, %factor, %0 : f32
        %2 = arith.subf %1, %up : f32
        nvfp4.yield %2 : f32
      } -> !bc
  return %c : !bc
}

!v = memref<?x32xi8>
!s = memref<?x1x32x4x4xf8E4M3FN>
!q = memref<?x16xi8>

func.func @quantized(%a: !v, %sa: !s, %b: !v, %sb: !s, %k: memref<f32>, %q: !q, %sq: !s) {
  nvfp4.matmul lhs(%a, %sa : !v, !s) rhs(%b, %sb : !v, !s) outs(%q, %sq : !q, !s) multiplier(%k : memref<f32>)
  return
}

!w = memref<?x32x32xi8>
!ws = memref<?x32x4xf8E4M3FN>
!each = memref<?xf32>
!offsets = memref<?xi32>

func.func @ragged_quantized(%a: !v, %sa: !s, %w: !w, %sw: !ws, %o: !offsets, %k: !each, %q: !q, %sq: !s) {
  nvfp4.ragged_matmul lhs(%a, %sa : !v, !s) rhs(%w, %sw : !w, !ws) offsets(%o : !offsets)
      outs(%q, %sq : !q, !s) multiplier(%k : !each)
  return
}

!tv = tensor<?x32xi8>
!ts = tensor<?x1x32x4x4xf8E4M3FN>
!tw = tensor<?x32x32xi8>
!tws = tensor<?x32x4xf8E4M3FN>
!c = tensor<?x32xf32>

func.func @ragged(%a: !tv, %sa: !ts, %w: !tw, %sw: !tws, %o: tensor<?xi32>, %so: tensor<?xi32>,
                  %k: tensor<?xf32>, %bias: !c, %r: tensor<?xf32>, %out: !c) -> !c {
  %c = nvfp4.ragged_matmul lhs(%a, %sa : !tv, !ts) rhs(%w, %sw : !tw, !tws) multiplier(%k : tensor<?xf32>)
      offsets(%o : tensor<?xi32>) scale_offsets(%so : tensor<?xi32>) outs(%out : !c)
      epilogue ins(%bias[e, n], %r[m] : !c, tensor<?xf32>) {
      ^bb0(%sum: f32, %shift: f32, %factor: f32):
        %0 = math.fma %sum, %factor, %shift : f32
        nvfp4.yield %0 : f32
      } -> !c
  return %c : !c
}
