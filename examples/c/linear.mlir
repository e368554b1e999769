// A linear layer of 256 inputs and 512 outputs, for any number of tokens.

!x = memref<?x128xi8>
!x_scales = memref<?x4x32x4x4xf8E4M3FN>
!w = memref<512x128xi8>
!w_scales = memref<4x4x32x4x4xf8E4M3FN>

func.func @linear(%x: !x, %x_scales: !x_scales, %w: !w, %w_scales: !w_scales,
                  %out: memref<?x512xf32>) {
  nvfp4.matmul lhs(%x, %x_scales : !x, !x_scales)
               rhs(%w, %w_scales : !w, !w_scales)
               outs(%out : memref<?x512xf32>)
  return
}
