// A function that keeps its signature, lowered to the end by stock passes.

// RUN: nvfp4-opt --lower-to-nvvm='host-abi=embedded target=%chip' %s \
// RUN:   | mlir-opt --gpu-module-to-binary=format=isa | nvfp4-opt --nvfp4-embed-kernels \
// RUN:   | mlir-opt --convert-func-to-llvm=use-bare-ptr-memref-call-conv --convert-to-llvm \
// RUN:       --reconcile-unrealized-casts \
// RUN:   | mlir-translate --mlir-to-llvmir | llc -filetype=obj -relocation-model=pic -o %t.o
// RUN: %cc -Wall -Werror %S/Inputs/embedded.c %t.o %lib_dir/libnvfp4_runtime.a \
// RUN:   -I %root/include -isystem %cuda_root/include %link_driver -o %t
// RUN: env NVFP4_DRIVER=%driver not --crash %t 2>&1 | FileCheck %s

// CHECK:      returned 8, computed 64
// CHECK-NEXT: in a call: 1 nvfp4.matmul: expected lhs values to have an address aligned
// CHECK-NEXT: nvfp4: error: nvfp4.matmul: expected lhs values to have an address aligned

!v = memref<8x32xi8>
!s = memref<1x1x32x4x4xf8E4M3FN>

func.func @square(%a: !v, %s: !s, %c: memref<8x8xf32>, %stream: i64,
                  %workspace: memref<4096xi8>) -> i32 {
  nvfp4.matmul lhs(%a, %s : !v, !s) rhs(%a, %s : !v, !s) outs(%c : memref<8x8xf32>)
               stream(%stream) workspace(%workspace : memref<4096xi8>)
  %rows = arith.constant 8 : i32
  return %rows : i32
}
