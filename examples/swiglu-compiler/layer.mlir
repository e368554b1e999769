// x + alpha * (silu(x * gate^T) * (x * up^T)) * down^T for any number of tokens,
// with the input of each product rounded to NVFP4. Only that rounding needs an
// nvfp4 op. The layer compiles to three: a quantization, a gated matmul that
// writes NVFP4, and a matmul with an epilogue.

!x = tensor<?x256xf32>
!xq = tensor<?x128xi8>
!xs = tensor<?x4x32x4x4xf8E4M3FN>
!h = tensor<?x192xf32>
!hq = tensor<?x96xi8>
!hs = tensor<?x3x32x4x4xf8E4M3FN>
!w = tensor<192x256xf4E2M1FN>
!ws = tensor<192x16xf8E4M3FN>
!d = tensor<256x192xf4E2M1FN>
!ds = tensor<256x12xf8E4M3FN>

#projection = {
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                   affine_map<(m, n, k) -> (n, k)>,
                   affine_map<(m, n, k) -> (n, k floordiv 16)>,
                   affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]}

func.func @layer(%x: !x, %gate: !w, %gs: !ws, %up: !w, %us: !ws, %down: !d, %ds: !ds,
                 %alpha: tensor<f32>) -> !x {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %tokens = tensor.dim %x, %c0 : !x
  %atoms = affine.apply affine_map<()[rows] -> (rows ceildiv 128)>()[%tokens]
  %new_x = tensor.empty(%tokens) : !x
  %new_h = tensor.empty(%tokens) : !h

  %new_xq = tensor.empty(%tokens) : !xq
  %new_xs = tensor.empty(%atoms) : !xs
  %xq, %xs = nvfp4.quantize ins(%x : !x) outs(%new_xq, %new_xs : !xq, !xs) -> !xq, !xs
  %input = nvfp4.dequantize ins(%xq, %xs : !xq, !xs) outs(%new_x : !x) -> !x

  %zero_h = linalg.fill ins(%zero : f32) outs(%new_h : !h) -> !h
  %g = linalg.generic #projection ins(%input, %gate, %gs : !x, !w, !ws) outs(%zero_h : !h) {
  ^bb0(%a: f32, %value: f4E2M1FN, %scale: f8E4M3FN, %sum: f32):
    %0 = arith.scaling_extf %value, %scale : f4E2M1FN, f8E4M3FN to f32
    %1 = arith.mulf %a, %0 : f32
    %2 = arith.addf %sum, %1 : f32
    linalg.yield %2 : f32
  } -> !h
  %u = linalg.generic #projection ins(%input, %up, %us : !x, !w, !ws) outs(%zero_h : !h) {
  ^bb0(%a: f32, %value: f4E2M1FN, %scale: f8E4M3FN, %sum: f32):
    %0 = arith.scaling_extf %value, %scale : f4E2M1FN, f8E4M3FN to f32
    %1 = arith.mulf %a, %0 : f32
    %2 = arith.addf %sum, %1 : f32
    linalg.yield %2 : f32
  } -> !h
  %silu = linalg.map ins(%g : !h) outs(%new_h : !h) (%v: f32, %unused: f32) {
    %0 = arith.negf %v : f32
    %1 = math.exp %0 : f32
    %2 = arith.addf %one, %1 : f32
    %3 = arith.divf %v, %2 : f32
    linalg.yield %3 : f32
  }
  %h = linalg.mul ins(%silu, %u : !h, !h) outs(%new_h : !h) -> !h

  %new_hq = tensor.empty(%tokens) : !hq
  %new_hs = tensor.empty(%atoms) : !hs
  %hq, %hs = nvfp4.quantize ins(%h : !h) outs(%new_hq, %new_hs : !hq, !hs) -> !hq, !hs
  %hidden = nvfp4.dequantize ins(%hq, %hs : !hq, !hs) outs(%new_h : !h) -> !h

  %zero_x = linalg.fill ins(%zero : f32) outs(%new_x : !x) -> !x
  %d = linalg.generic #projection ins(%hidden, %down, %ds : !h, !d, !ds) outs(%zero_x : !x) {
  ^bb0(%a: f32, %value: f4E2M1FN, %scale: f8E4M3FN, %sum: f32):
    %0 = arith.scaling_extf %value, %scale : f4E2M1FN, f8E4M3FN to f32
    %1 = arith.mulf %a, %0 : f32
    %2 = arith.addf %sum, %1 : f32
    linalg.yield %2 : f32
  } -> !x
  %alphas = linalg.broadcast ins(%alpha : tensor<f32>) outs(%new_x : !x) dimensions = [0, 1]
  %scaled = linalg.mul ins(%d, %alphas : !x, !x) outs(%new_x : !x) -> !x
  %y = linalg.add ins(%x, %scaled : !x, !x) outs(%new_x : !x) -> !x
  return %y : !x
}
