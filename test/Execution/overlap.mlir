// No call writes memory that it still needs, or hands host memory to a kernel.

// RUN: nvfp4-compile %s --target=%chip --emit=shared -o %t.so
// RUN: %python %S/Inputs/overlap.py %t.so %driver

!bytes = memref<?x?xi8, strided<[?, ?]>>
!codes = memref<?x?xf4E2M1FN, strided<[?, ?]>>

func.func @unpack(%from: !bytes, %to: !codes) {
  nvfp4.unpack ins(%from : !bytes) outs(%to : !codes)
  return
}

!v = memref<16x32xi8>
!s = memref<1x1x32x4x4xf8E4M3FN>
!c = memref<16x16xf32, strided<[?, 1]>>
!any = memref<16x16xf32, strided<[?, ?]>>

func.func @residual(%a: !v, %s: !s, %r: !any, %c: !c) {
  nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%a, %s : !v, !s) outs(%c : !c)
      epilogue ins(%r[m, n] : !any) {
  ^bb0(%sum: f32, %x: f32):
    %y = arith.addf %sum, %x : f32
    nvfp4.yield %y : f32
  }
  return
}

func.func @groups(%a: !v, %b: !v, %s: !s, %c: !c, %d: !c) {
  nvfp4.grouped_matmul lhs(%a, %s, %b, %s : !v, !s, !v, !s)
      rhs(%a, %s, %b, %s : !v, !s, !v, !s) outs(%c, %d : !c, !c)
  return
}

func.func @own_workspace(%a: !v, %s: !s, %c: !c, %w: memref<8192xi8>) {
  nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%a, %s : !v, !s) outs(%c : !c)
      workspace(%w : memref<8192xi8>)
  return
}

!tx = tensor<16x64xf32>
!tv = tensor<16x32xi8>
!ts = tensor<16x4xf8E4M3FN>

// The first result is written before %y is read, and after %x is.
func.func @values(%x: !tx, %y: !tx) -> (!tx, !tx) {
  %v = tensor.empty() : !tv
  %s = tensor.empty() : !ts
  %e = tensor.empty() : !tx
  %p:2 = nvfp4.quantize ins(%x : !tx) outs(%v, %s : !tv, !ts) -> !tv, !ts
  %0 = nvfp4.dequantize ins(%p#0, %p#1 : !tv, !ts) outs(%e : !tx) -> !tx
  %q:2 = nvfp4.quantize ins(%y : !tx) outs(%v, %s : !tv, !ts) -> !tv, !ts
  %1 = nvfp4.dequantize ins(%q#0, %q#1 : !tv, !ts) outs(%e : !tx) -> !tx
  return %0, %1 : !tx, !tx
}
