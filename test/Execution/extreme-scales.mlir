// Global scales whose product no f32 can hold, for results that one can.

// RUN: %python %S/Inputs/extreme_scales.py %t %run %s

!v = memref<8x32xi8>
!s = memref<8x4xf8E4M3FN>
!g = memref<f32>

func.func @matmul(%v: !v, %s: !s, %p: !g, %q: !g, %r: !g, %t: !g, %c: memref<8x8xf32>) {
  nvfp4.matmul lhs(%v, %s : !v, !s) multiplier(%p : !g) divisor(%r : !g)
               rhs(%v, %s : !v, !s) multiplier(%q : !g) divisor(%t : !g)
               outs(%c : memref<8x8xf32>)
  return
}

func.func @dequantize(%v: !v, %s: !s, %p: !g, %r: !g, %x: memref<8x64xf32>) {
  nvfp4.dequantize ins(%v, %s : !v, !s) multiplier(%p : !g) divisor(%r : !g)
      outs(%x : memref<8x64xf32>)
  return
}
