//===- Passes.td - From kernels to NVVM --------------------*- tablegen -*-===//

#ifndef NVFP4_CONVERSION_NVTILETONVVM_PASSES_TD
#define NVFP4_CONVERSION_NVTILETONVVM_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertToNVVMPass
    : Pass<"nvtile-convert-to-nvvm", "::mlir::gpu::GPUModuleOp"> {
  let summary = "(internal) Convert kernels to the LLVM and NVVM dialects";
  let description = [{
    Each kernel, with its parameters packed, becomes an `llvm.func`. Every op
    converts by a local pattern, and `index` becomes `i32`.
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect",
                           "::mlir::NVVM::NVVMDialect"];
}

#endif // NVFP4_CONVERSION_NVTILETONVVM_PASSES_TD
