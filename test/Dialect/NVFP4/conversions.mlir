// RUN: nvfp4-opt %s | nvfp4-opt | FileCheck %s

// CHECK-LABEL: @on_tensors
// CHECK: nvfp4.pack ins(%{{.*}} : tensor<5x64xf4E2M1FN>) outs(%{{.*}} : tensor<5x32xi8>) -> tensor<5x32xi8>
// CHECK: nvfp4.unpack ins(%{{.*}} : tensor<5x32xi8>) outs(%{{.*}} : tensor<5x64xf4E2M1FN>) -> tensor<5x64xf4E2M1FN>
func.func @on_tensors(%v: tensor<5x64xf4E2M1FN>, %e: tensor<5x32xi8>) {
  %p = nvfp4.pack ins(%v : tensor<5x64xf4E2M1FN>)
      outs(%e : tensor<5x32xi8>) -> tensor<5x32xi8>
  %u = nvfp4.unpack ins(%p : tensor<5x32xi8>)
      outs(%v : tensor<5x64xf4E2M1FN>) -> tensor<5x64xf4E2M1FN>
  return
}

// CHECK-LABEL: @on_memrefs
// CHECK: nvfp4.block_scales ins(%{{.*}} : memref<200x6xf8E4M3FN>) outs(%{{.*}} : memref<2x2x32x4x4xf8E4M3FN>) stream(%{{.*}})
// CHECK: nvfp4.dequantize ins(%{{.*}}, %{{.*}} : memref<?x48xi8>, memref<200x6xf8E4M3FN>) outs(%{{.*}} : memref<?x96xbf16>)
// CHECK: nvfp4.dequantize ins(%{{.*}}, %{{.*}} : memref<?x48xi8>, memref<2x2x32x4x4xf8E4M3FN>)
func.func @on_memrefs(%v: memref<?x48xi8>, %s: memref<200x6xf8E4M3FN>,
                      %b: memref<2x2x32x4x4xf8E4M3FN>, %x: memref<?x96xbf16>,
                      %stream: i64) {
  nvfp4.block_scales ins(%s : memref<200x6xf8E4M3FN>)
      outs(%b : memref<2x2x32x4x4xf8E4M3FN>) stream(%stream)
  nvfp4.dequantize ins(%v, %s : memref<?x48xi8>, memref<200x6xf8E4M3FN>)
      outs(%x : memref<?x96xbf16>)
  nvfp4.dequantize ins(%v, %b : memref<?x48xi8>, memref<2x2x32x4x4xf8E4M3FN>)
      outs(%x : memref<?x96xbf16>)
  return
}

// CHECK-LABEL: @global_scales
// CHECK: nvfp4.quantize ins(%arg0 : tensor<3x?x32xf16>) outs(%arg1, %arg2 : tensor<3x?x16xi8>, tensor<3x?x2xf8E4M3FN>) multiplier(%arg3 : tensor<f32>) divisor(%arg4 : tensor<3xf32>) stream(%arg5) -> tensor<3x?x16xi8>, tensor<3x?x2xf8E4M3FN>
// CHECK: nvfp4.dequantize ins({{.*}}) divisor(%arg4 : tensor<3xf32>) outs(%arg0 : tensor<3x?x32xf16>) -> tensor<3x?x32xf16>
func.func @global_scales(%x: tensor<3x?x32xf16>, %v: tensor<3x?x16xi8>, %s: tensor<3x?x2xf8E4M3FN>,
                         %g: tensor<f32>, %d: tensor<3xf32>, %stream: i64) {
  %q:2 = nvfp4.quantize ins(%x : tensor<3x?x32xf16>) outs(%v, %s : tensor<3x?x16xi8>, tensor<3x?x2xf8E4M3FN>)
      multiplier(%g : tensor<f32>) divisor(%d : tensor<3xf32>) stream(%stream)
      -> tensor<3x?x16xi8>, tensor<3x?x2xf8E4M3FN>
  %y = nvfp4.dequantize ins(%q#0, %q#1 : tensor<3x?x16xi8>, tensor<3x?x2xf8E4M3FN>) divisor(%d : tensor<3xf32>)
      outs(%x : tensor<3x?x32xf16>) -> tensor<3x?x32xf16>
  return
}
