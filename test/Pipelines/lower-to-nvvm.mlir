// Stock mlir-opt knows none of our dialects, so it accepts only upstream ones.
// RUN: nvfp4-opt --lower-to-nvvm %s | mlir-opt | FileCheck %s -DCHIP=sm_100a
// RUN: nvfp4-opt --lower-to-nvvm=target=sm_103a %s | mlir-opt | FileCheck %s -DCHIP=sm_103a

// RUN: nvfp4-compile --target=sm_103a %s -o %t.ptx
// RUN: FileCheck %s --check-prefix=PTX < %t.ptx
// RUN: ptxas -arch=sm_103a %t.ptx -o %t.cubin

!values = memref<256x128xi8>
!scales = memref<2x4x32x4x4xf8E4M3FN>
!out = memref<256x256xf16>

// The two equal matmuls share a kernel.
// CHECK:     gpu.module @nvfp4_kernels [#nvvm.target<{{.*}}chip = "[[CHIP]]"
// CHECK:       llvm.func @nvfp4_matmul(
// CHECK-NOT:   llvm.func
// CHECK:       llvm.func @nvfp4_gated_matmul(
// CHECK-NOT:   llvm.func @nvfp4_matmul

// PTX: .target sm_103a
// PTX: tcgen05.mma.cta_group::{{[12]}}.kind::mxf4nvf4.block_scale.block16

func.func @first(%a: !values, %b: !values, %s: !scales, %c: !out) {
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%b, %s : !values, !scales) outs(%c : !out)
  return
}

func.func @second(%a: !values, %b: !values, %s: !scales, %c: !out, %d: !out) {
  nvfp4.gated_matmul lhs(%a, %s : !values, !scales) gate(%b, %s : !values, !scales)
                     up(%b, %s : !values, !scales) outs(%c : !out)
  nvfp4.matmul lhs(%b, %s : !values, !scales) rhs(%a, %s : !values, !scales) outs(%d : !out)
  return
}
