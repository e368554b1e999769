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

!x = memref<2x3x?x80xf16>
!v = memref<2x3x?x40xi8>
!s = memref<2x3x?x5xf8E4M3FN>
!g = memref<2x3xf32>
func.func @round_trip(%x: !x, %v: !v, %s: !s, %g: !g, %d: memref<f32>, %y: memref<2x3x?x80xf32>) {
  nvfp4.quantize ins(%x : !x) outs(%v, %s : !v, !s) multiplier(%g : !g) divisor(%d : memref<f32>)
  nvfp4.dequantize ins(%v, %s : !v, !s) multiplier(%g : !g) divisor(%d : memref<f32>) outs(%y : memref<2x3x?x80xf32>)
  return
}

!values = tensor<2x130x520xi8>
!blocked = tensor<2x2x17x32x4x4xf8E4M3FN>
func.func @quantize_tensors(%x: tensor<2x130x1040xbf16>, %d: tensor<2xf32>) -> (!values, !blocked) {
  %v = tensor.empty() : !values
  %s = tensor.empty() : !blocked
  %q:2 = nvfp4.quantize ins(%x : tensor<2x130x1040xbf16>) outs(%v, %s : !values, !blocked)
      divisor(%d : tensor<2xf32>) -> !values, !blocked
  return %q#0, %q#1 : !values, !blocked
}

func.func @block_wide_scales(%s: memref<?x231xf8E4M3FN>, %b: memref<?x58x32x4x4xf8E4M3FN>) {
  nvfp4.block_scales ins(%s : memref<?x231xf8E4M3FN>) outs(%b : memref<?x58x32x4x4xf8E4M3FN>)
  return
}
