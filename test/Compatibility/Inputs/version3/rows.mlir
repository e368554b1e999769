!a = memref<?x32xi8>
!sa = memref<?x1x32x4x4xf8E4M3FN>
!w = memref<3x48x32xi8>
!sw = memref<3x1x1x32x4x4xf8E4M3FN>

func.func @other_rows(%a: !a, %sa: !sa, %w: !w, %sw: !sw, %o: memref<4xi32>, %c: memref<?x48xf32>) {
  nvfp4.ragged_matmul lhs(%a, %sa : !a, !sa) rhs(%w, %sw : !w, !sw)
      offsets(%o : memref<4xi32>) zero_other_rows outs(%c : memref<?x48xf32>)
  return
}

func.func @quantize_rows(%x: memref<?x64xbf16>, %g: memref<?xf32>, %v: !a, %s: !sa) {
  nvfp4.quantize ins(%x : memref<?x64xbf16>) outs(%v, %s : !a, !sa) multiplier(%g : memref<?xf32>)
  return
}

func.func @dequantize_rows(%v: !a, %s: !sa, %g: memref<?xf32>, %x: memref<?x64xf32>) {
  nvfp4.dequantize ins(%v, %s : !a, !sa) divisor(%g : memref<?xf32>) outs(%x : memref<?x64xf32>)
  return
}
