// RUN: %run %s --check

!v = tensor<40x64xf4E2M1FN>
!r = tensor<40x4xf8E4M3FN>
!p = tensor<40x32xi8>
!s = tensor<1x1x32x4x4xf8E4M3FN>
!c = tensor<40x40xf16>

func.func private @convert(%v: !v, %r: !r) -> (!p, !s) {
  %0 = tensor.empty() : !p
  %1 = tensor.empty() : !s
  %p = nvfp4.pack ins(%v : !v) outs(%0 : !p) -> !p
  %s = nvfp4.block_scales ins(%r : !r) outs(%1 : !s) -> !s
  return %p, %s : !p, !s
}

// Temporaries come from the workspace. Two matmuls write halves of one result.
func.func @layer(%x: !v, %xs: !r, %w: !v, %ws: !r) -> tensor<4x10x80xf16> {
  %a, %sa = call @convert(%x, %xs) : (!v, !r) -> (!p, !s)
  %b, %sb = call @convert(%w, %ws) : (!v, !r) -> (!p, !s)
  %e = tensor.empty() : !c
  %left = nvfp4.matmul lhs(%a, %sa : !p, !s) rhs(%b, %sb : !p, !s) outs(%e : !c) -> !c
  %0 = tensor.empty() : tensor<40x80xf16>
  %1 = tensor.insert_slice %left into %0[0, 0] [40, 40] [1, 1] : !c into tensor<40x80xf16>
  %half = tensor.extract_slice %1[0, 40] [40, 40] [1, 1] : tensor<40x80xf16> to !c
  %right = nvfp4.matmul lhs(%b, %sb : !p, !s) rhs(%a, %sa : !p, !s) outs(%half : !c) -> !c
  %2 = tensor.insert_slice %right into %1[0, 40] [40, 40] [1, 1] : !c into tensor<40x80xf16>
  %3 = tensor.expand_shape %2 [[0, 1], [2]] output_shape [4, 10, 80] : tensor<40x80xf16> into tensor<4x10x80xf16>
  return %3 : tensor<4x10x80xf16>
}
