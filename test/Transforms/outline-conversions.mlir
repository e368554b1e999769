// RUN: nvfp4-opt %s --split-input-file --nvtile-outline-conversions --canonicalize --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func @twice
// CHECK-NEXT:  nvtile.launch @nvfp4_kernels::@nvfp4_unpack(%arg0, %arg1) stream(%arg2)
// CHECK-NEXT:  nvtile.launch @nvfp4_kernels::@nvfp4_unpack(%arg0, %arg1) :

// CHECK:      nvtile.kernel @nvfp4_unpack [memref<?x8xi8>, memref<?x16xi8>] {{.*}} {tile = array<i64: 16, 16>}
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

func.func @tensors(%p: tensor<8xi8>, %e: tensor<16xf4E2M1FN>) {
  // expected-error @below {{expected ins to be a strided memref, but got 'tensor<8xi8>'}}
  %v = nvfp4.unpack ins(%p : tensor<8xi8>) outs(%e : tensor<16xf4E2M1FN>) -> tensor<16xf4E2M1FN>
  return
}
