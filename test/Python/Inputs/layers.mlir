!values = memref<?x32xi8>
!scales = memref<?x1x32x4x4xf8E4M3FN>
!padded = memref<?x?xf32, strided<[40, 1]>>

func.func @linear(%a: !values, %sa: !scales, %b: !values, %sb: !scales, %c: !padded) {
  nvfp4.matmul lhs(%a, %sa : !values, !scales) rhs(%b, %sb : !values, !scales)
      outs(%c : !padded)
  return
}

!v = tensor<8x32xi8>
!r = tensor<8x4xf8E4M3FN>
!s = tensor<1x1x32x4x4xf8E4M3FN>
!c = tensor<8x8xf32>

// The blocked scales are a temporary, so this needs a workspace.
func.func @gram(%a: !v, %rows: !r) -> !c {
  %0 = tensor.empty() : !s
  %s = nvfp4.block_scales ins(%rows : !r) outs(%0 : !s) -> !s
  %1 = tensor.empty() : !c
  %c = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%a, %s : !v, !s) outs(%1 : !c) -> !c
  return %c : !c
}

!prefix = memref<?x64xf32, strided<[64, 1]>>

func.func @expand(%a: !values, %sa: !scales, %rows: index, %x: memref<9x64xf32>) {
  %top = memref.subview %x[0, 0] [%rows, 64] [1, 1] : memref<9x64xf32> to !prefix
  nvfp4.dequantize ins(%a, %sa : !values, !scales) outs(%top : !prefix)
  return
}
