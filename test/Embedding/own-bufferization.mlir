// A host compiler bufferizes for itself, and keeps its own ops and signatures.

// RUN: %preload mlir-opt %s --load-dialect-plugin=%lib_dir/libnvfp4_plugin.so --load-pass-plugin=%lib_dir/libnvfp4_plugin.so \
// RUN:   --pass-pipeline='builtin.module(one-shot-bufferize{bufferize-function-boundaries},lower-to-nvvm{host-abi=embedded})' \
// RUN:   | mlir-opt | FileCheck %s

!v = tensor<8x32xi8>
!s = tensor<1x1x32x4x4xf8E4M3FN>
!c = tensor<8x8xf32>

// CHECK-LABEL: func.func @layer(
// CHECK-SAME:  %[[OUT:[a-z0-9]+]]: memref<8x8xf32, strided<[?, ?], offset: ?>>, %{{.*}}: i64) -> memref<8x8xf32
// CHECK-COUNT-2: llvm.call @nvfp4_rt_check
// CHECK-COUNT-2: llvm.call @nvfp4_rt_launch
// CHECK:       linalg.exp ins(%[[OUT]] :
func.func @layer(%a: !v, %rows: tensor<8x4xf8E4M3FN>, %scratch: !s, %out: !c, %stream: i64) -> !c {
  %s = nvfp4.block_scales ins(%rows : tensor<8x4xf8E4M3FN>) outs(%scratch : !s) stream(%stream) -> !s
  %c = nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%a, %s : !v, !s) outs(%out : !c) stream(%stream) -> !c
  %e = linalg.exp ins(%c : !c) outs(%c : !c) -> !c
  return %e : !c
}
