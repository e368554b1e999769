// nvfp4.quantize against NumPy, to the byte.

// RUN: nvfp4-compile %s --target=%chip --emit=shared -o %t.so
// RUN: %python %S/Inputs/quantize.py %t.so %driver

!bf16 = memref<?x?xbf16, strided<[?, ?]>>
!values = memref<?x?xi8, strided<[?, 1]>>
!blocked = memref<?x?x32x4x4xf8E4M3FN>
!g = memref<f32>

func.func @from_bf16(%x: !bf16, %v: !values, %s: !blocked, %g: !g) {
  nvfp4.quantize ins(%x : !bf16) outs(%v, %s : !values, !blocked) multiplier(%g : !g)
  return
}

!f16 = memref<?x?xf16, strided<[?, ?]>>
func.func @from_f16(%x: !f16, %v: !values, %s: !blocked, %g: !g) {
  nvfp4.quantize ins(%x : !f16) outs(%v, %s : !values, !blocked) divisor(%g : !g)
  return
}

!f32 = memref<?x?xf32, strided<[?, ?]>>
func.func @from_f32(%x: !f32, %v: !values, %s: !blocked, %g: !g) {
  nvfp4.quantize ins(%x : !f32) outs(%v, %s : !values, !blocked) multiplier(%g : !g)
  return
}

func.func @batch(%x: memref<?x1x16xf32>, %v: memref<?x1x8xi8>, %s: memref<?x1x1xf8E4M3FN>, %g: memref<?xf32>) {
  nvfp4.quantize ins(%x : memref<?x1x16xf32>) outs(%v, %s : memref<?x1x8xi8>, memref<?x1x1xf8E4M3FN>)
      multiplier(%g : memref<?xf32>)
  return
}
