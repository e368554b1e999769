// RUN: nvfp4-opt %s --split-input-file --nvtile-outline-conversions --canonicalize --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func @twice
// CHECK:       nvtile.launch @nvfp4_kernels::@nvfp4_unpack(%arg0, %arg1) extents(%{{.*}}, %c16) stream(%arg2)
// CHECK:       nvtile.launch @nvfp4_kernels::@nvfp4_unpack(%arg0, %arg1) extents(%{{.*}}, %c16) :

// CHECK:      nvtile.kernel @nvfp4_unpack [memref<?x8xi8>, memref<?x16xi8>] {{.*}} space [16, 16]
// CHECK:      nvtile.role "convert" warps 0 to 8
// CHECK:      scf.for {{.*}} : i64
// CHECK:      llvm.load {{.*}} -> i8
// CHECK:      llvm.store {{.*}} : i8
// CHECK-NOT:  nvtile.kernel
func.func @twice(%p: memref<?x8xi8>, %v: memref<?x16xf4E2M1FN>, %stream: i64) {
  nvfp4.unpack ins(%p : memref<?x8xi8>) outs(%v : memref<?x16xf4E2M1FN>) stream(%stream)
  nvfp4.unpack ins(%p : memref<?x8xi8>) outs(%v : memref<?x16xf4E2M1FN>)
  return
}

// -----

// Vectors move whole if the addresses allow it, and otherwise by the element.
// CHECK-LABEL: func @quantize
// CHECK:       nvtile.launch @nvfp4_kernels::@nvfp4_quantize(%arg0, %arg3, %arg1, %arg2) extents(%{{.*}}, %c2) :

// CHECK:      nvtile.kernel @nvfp4_quantize {{.*}} space [1, 1]
// CHECK:      llvm.ptrtoint
// CHECK:      scf.if
// CHECK-COUNT-2: llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<16xbf16>
// CHECK:      nvvm.convert.f32x2.to.f8x2
// CHECK-COUNT-8: nvvm.convert.f32x2.to.f4x2
// CHECK:      llvm.store {{.*}} {alignment = 8 : i64} : vector<8xi8>
// CHECK:      } else {
// CHECK-COUNT-32: llvm.load {{.*}} -> bf16
func.func @quantize(%x: memref<?x96xbf16>, %v: memref<?x48xi8>, %s: memref<?x2x32x4x4xf8E4M3FN>, %g: memref<f32>) {
  nvfp4.quantize ins(%x : memref<?x96xbf16>) outs(%v, %s : memref<?x48xi8>, memref<?x2x32x4x4xf8E4M3FN>)
      divisor(%g : memref<f32>)
  return
}

// -----

func.func @tensors(%p: tensor<8xi8>, %e: tensor<16xf4E2M1FN>) {
  // expected-error @below {{expected ins to be a strided memref, but got 'tensor<8xi8>'}}
  %v = nvfp4.unpack ins(%p : tensor<8xi8>) outs(%e : tensor<16xf4E2M1FN>) -> tensor<16xf4E2M1FN>
  return
}
