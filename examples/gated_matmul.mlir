// The first half of a SwiGLU block, silu(x * gate^T) * (x * up^T), for 256
// tokens, a model width of 2048 and a hidden width of 1024.
//
//   nvfp4-run examples/gated_matmul.mlir --check

// Two 4-bit values to a byte, and an 8-bit scale for every 16 values.
!x = memref<256x1024xi8>
!x_scales = memref<2x32x32x4x4xf8E4M3FN>
!w = memref<1024x1024xi8>
!w_scales = memref<8x32x32x4x4xf8E4M3FN>

func.func @swiglu(%x: !x, %x_scales: !x_scales,
                  %gate: !w, %gate_scales: !w_scales,
                  %up: !w, %up_scales: !w_scales,
                  %out: memref<256x1024xf16>) {
  nvfp4.gated_matmul lhs(%x, %x_scales : !x, !x_scales)
                     gate(%gate, %gate_scales : !w, !w_scales)
                     up(%up, %up_scales : !w, !w_scales)
                     outs(%out : memref<256x1024xf16>)
  return
}
