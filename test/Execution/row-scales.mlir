// Conversions with a global scale for each row.

// RUN: %run %s --check --size m=131 | FileCheck %s
// CHECK: quantize: {{[0-9]+}} outputs match
// CHECK: dequantize: 12576 outputs match

func.func @quantize(%x: memref<?x80xbf16>, %g: memref<?xf32>, %v: memref<?x40xi8>,
                    %s: memref<?x2x32x4x4xf8E4M3FN>) {
  nvfp4.quantize ins(%x : memref<?x80xbf16>)
      outs(%v, %s : memref<?x40xi8>, memref<?x2x32x4x4xf8E4M3FN>)
      multiplier(%g : memref<?xf32>)
  return
}

func.func @dequantize(%v: memref<2x?x24xi8>, %s: memref<2x?x3xf8E4M3FN>,
                      %g: memref<2xf32>, %d: memref<2x?xf32>, %x: memref<2x?x48xf32>) {
  nvfp4.dequantize ins(%v, %s : memref<2x?x24xi8>, memref<2x?x3xf8E4M3FN>)
      multiplier(%g : memref<2xf32>) divisor(%d : memref<2x?xf32>)
      outs(%x : memref<2x?x48xf32>)
  return
}
