// A 16-bit left operand survives both forms of printing, and every rewrite.

// RUN: nvfp4-opt %s --mlir-print-op-generic | nvfp4-opt | nvfp4-opt | FileCheck %s
// RUN: nvfp4-opt %s --canonicalize | FileCheck %s --check-prefix=FOLDED
// RUN: nvfp4-opt %s --nvfp4-bufferize-functions | FileCheck %s --check-prefix=BUFFERS

!v = memref<8x32xi8>
!s = memref<1x1x32x4x4xf8E4M3FN>

// CHECK-LABEL: @matmul
// CHECK: nvfp4.matmul lhs(%cast : memref<?x?xf16>) rhs(%arg1, %arg2 :
// FOLDED-LABEL: @matmul
// FOLDED-NEXT: nvfp4.matmul lhs(%arg0 : memref<3x64xf16>) rhs(%arg1, %arg2 :
func.func @matmul(%a: memref<3x64xf16>, %b: !v, %s: !s, %c: memref<3x8xbf16>) {
  %any = memref.cast %a : memref<3x64xf16> to memref<?x?xf16>
  nvfp4.matmul lhs(%any : memref<?x?xf16>) rhs(%b, %s : !v, !s) outs(%c : memref<3x8xbf16>)
  return
}

// CHECK-LABEL: @grouped
// CHECK: nvfp4.grouped_matmul lhs(%arg0, %arg1 : memref<3x64xbf16>, memref<?x64xbf16>) rhs(
func.func @grouped(%a: memref<3x64xbf16>, %x: memref<?x64xbf16>, %b: !v, %s: !s,
                   %c: memref<3x8xf32>, %z: memref<?x8xf32>) {
  nvfp4.grouped_matmul lhs(%a, %x : memref<3x64xbf16>, memref<?x64xbf16>)
      rhs(%b, %s, %b, %s : !v, !s, !v, !s) outs(%c, %z : memref<3x8xf32>, memref<?x8xf32>)
  return
}

!x = tensor<2x5x64xf16>
!w = tensor<2x64x32xi8>
!sw = tensor<2x1x1x32x4x4xf8E4M3FN>

// The second op would overwrite its own input, and so gets another buffer.
// CHECK-LABEL: @chain
// CHECK: nvfp4.gated_matmul lhs(%arg0 : tensor<2x5x64xf16>) gate(
// BUFFERS-LABEL: @chain
// BUFFERS:      %[[HIDDEN:.*]] = memref.alloc
// BUFFERS-NEXT: nvfp4.gated_matmul lhs(%arg0 : {{.*}} outs(%[[HIDDEN]] :
// BUFFERS-NEXT: nvfp4.matmul lhs(%[[HIDDEN]] : {{.*}} outs(%arg3 :
func.func @chain(%x: !x, %w: !w, %s: !sw) -> !x {
  %empty = tensor.empty() : !x
  %h = nvfp4.gated_matmul lhs(%x : !x) gate(%w, %s : !w, !sw) up(%w, %s : !w, !sw) outs(%empty : !x) -> !x
  %y = nvfp4.matmul lhs(%h : !x) rhs(%w, %s : !w, !sw) outs(%h : !x) -> !x
  return %y : !x
}
