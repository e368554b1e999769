// RUN: %run %s --check --size m=70

func.func @pack(%v: memref<3x?x32xf4E2M1FN>, %p: memref<3x?x16xi8>) {
  nvfp4.pack ins(%v : memref<3x?x32xf4E2M1FN>) outs(%p : memref<3x?x16xi8>)
  return
}

func.func @unpack(%p: memref<1001xi8>, %v: memref<2002xf4E2M1FN>) {
  nvfp4.unpack ins(%p : memref<1001xi8>) outs(%v : memref<2002xf4E2M1FN>)
  return
}

// The source is transposed.
!columns = memref<2x131x5xf8E4M3FN, strided<[700, 1, 133]>>
func.func @block_scales(%s: !columns, %b: memref<2x2x2x32x4x4xf8E4M3FN>) {
  nvfp4.block_scales ins(%s : !columns) outs(%b : memref<2x2x2x32x4x4xf8E4M3FN>)
  return
}

func.func @dequantize_rows(%v: memref<?x24xi8>, %s: memref<?x3xf8E4M3FN>, %x: memref<?x48xbf16>) {
  nvfp4.dequantize ins(%v, %s : memref<?x24xi8>, memref<?x3xf8E4M3FN>) outs(%x : memref<?x48xbf16>)
  return
}

!padded = memref<130x80xf16, strided<[83, 1]>>
func.func @dequantize_blocked(%v: memref<130x40xi8>, %s: memref<2x2x32x4x4xf8E4M3FN>, %x: !padded) {
  nvfp4.dequantize ins(%v, %s : memref<130x40xi8>, memref<2x2x32x4x4xf8E4M3FN>) outs(%x : !padded)
  return
}

func.func @empty(%v: memref<0x8xi8>, %s: memref<0x1xf8E4M3FN>, %x: memref<0x16xf32>) {
  nvfp4.dequantize ins(%v, %s : memref<0x8xi8>, memref<0x1xf8E4M3FN>) outs(%x : memref<0x16xf32>)
  return
}
