//===- LowerToNVVM.cpp - The pipeline from matmuls to NVVM ----------------===//

#include "nvfp4/Pipelines/Pipelines.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::nvfp4;

void nvfp4::buildLowerToNVVMPipeline(OpPassManager &pm,
                                     const LowerToNVVMOptions &options) {
  pm.addPass(createCanonicalizerPass());
}
