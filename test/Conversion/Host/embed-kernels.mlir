// RUN: nvfp4-opt --nvfp4-embed-kernels --split-input-file --verify-diagnostics %s \
// RUN:   | FileCheck %s

#target = #nvvm.target<chip = "sm_100a">

// CHECK-NOT:   gpu.binary @kernels
// CHECK:       gpu.binary @foreign
gpu.binary @kernels [#gpu.object<#target, assembly = "text">, #gpu.object<#target, bin = "code">]
gpu.binary @foreign [#gpu.object<#target, bin = "theirs">]

// CHECK:       llvm.mlir.global internal @nvfp4.image()
// CHECK:         addressof @nvfp4.target
// CHECK-NEXT:    addressof @nvfp4.binary
// CHECK-NEXT:    addressof @nvfp4.ptx
// CHECK:       @nvfp4.target("sm_100a\00")
// CHECK:       @nvfp4.binary("code\00")
// CHECK:       @nvfp4.ptx("text\00")
llvm.mlir.global external @nvfp4.image() {nvfp4.kernels = @kernels} : !llvm.array<4 x ptr>

// -----

gpu.module @kernels {}

// expected-error @+1 {{expected @kernels to be a gpu.binary; run --gpu-module-to-binary first}}
llvm.mlir.global external @nvfp4.image() {nvfp4.kernels = @kernels} : !llvm.array<4 x ptr>
