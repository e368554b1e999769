// silu(x * gate^T) * (x * up^T) for any number of tokens, in upstream dialects.

!x = tensor<?x16x16xf4E2M1FN>
!xs = tensor<?x16xf8E4M3FN>
!w = tensor<192x16x16xf4E2M1FN>
!ws = tensor<192x16xf8E4M3FN>
!sums = tensor<?x192xf32>

#projection = {
  indexing_maps = [affine_map<(m, n, block, k) -> (m, block, k)>,
                   affine_map<(m, n, block, k) -> (m, block)>,
                   affine_map<(m, n, block, k) -> (n, block, k)>,
                   affine_map<(m, n, block, k) -> (n, block)>,
                   affine_map<(m, n, block, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction", "reduction"]}

func.func @layer(%x: !x, %xs: !xs, %gate: !w, %gs: !ws, %up: !w, %us: !ws) -> !sums {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %tokens = tensor.dim %x, %c0 : !x
  %empty = tensor.empty(%tokens) : !sums
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums

  %g = linalg.generic #projection
      ins(%x, %xs, %gate, %gs : !x, !xs, !w, !ws) outs(%zeros : !sums) {
  ^bb0(%a: f4E2M1FN, %sa: f8E4M3FN, %b: f4E2M1FN, %sb: f8E4M3FN, %sum: f32):
    %0 = arith.scaling_extf %a, %sa : f4E2M1FN, f8E4M3FN to f32
    %1 = arith.scaling_extf %b, %sb : f4E2M1FN, f8E4M3FN to f32
    %2 = arith.mulf %0, %1 : f32
    %3 = arith.addf %sum, %2 : f32
    linalg.yield %3 : f32
  } -> !sums

  %u = linalg.generic #projection
      ins(%x, %xs, %up, %us : !x, !xs, !w, !ws) outs(%zeros : !sums) {
  ^bb0(%a: f4E2M1FN, %sa: f8E4M3FN, %b: f4E2M1FN, %sb: f8E4M3FN, %sum: f32):
    %0 = arith.scaling_extf %a, %sa : f4E2M1FN, f8E4M3FN to f32
    %1 = arith.scaling_extf %b, %sb : f4E2M1FN, f8E4M3FN to f32
    %2 = arith.mulf %0, %1 : f32
    %3 = arith.addf %sum, %2 : f32
    linalg.yield %3 : f32
  } -> !sums

  %silu = linalg.map ins(%g : !sums) outs(%empty : !sums) (%v: f32, %unused: f32) {
    %0 = arith.negf %v : f32
    %1 = math.exp %0 : f32
    %2 = arith.addf %one, %1 : f32
    %3 = arith.divf %v, %2 : f32
    linalg.yield %3 : f32
  }
  %y = linalg.mul ins(%silu, %u : !sums, !sums) outs(%empty : !sums) -> !sums
  return %y : !sums
}
