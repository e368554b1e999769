//===- LowerToNVVM.cpp - The pipeline from matmuls to NVVM ----------------===//

#include "nvfp4/Conversion/Host/Passes.h"
#include "nvfp4/Conversion/NVTileToNVVM/Passes.h"
#include "nvfp4/Dialect/NVTile/NVTile.h"
#include "nvfp4/Pipelines/Pipelines.h"
#include "nvfp4/Transforms/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::nvfp4;

static void addCleanup(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createLoopInvariantCodeMotionPass());
  pm.addPass(createCSEPass());
}

/// Takes one kernel from a sequential tile program to single instructions.
static void buildKernelPipeline(OpPassManager &pm) {
  // Decide which CTA does what.
  pm.addPass(createSplitKPass());
  pm.addPass(createMulticastLoadsPass());
  pm.addPass(createPairCtasPass());
  pm.addPass(createWidenTilesPass());
  pm.addPass(createTrimColumnsPass());
  pm.addPass(createStreamKPass());
  pm.addPass(createDistributeTilesPass());

  // Make the program concurrent.
  pm.addPass(createPipelineLoadsPass());
  pm.addPass(createPlaceAccumulatorsPass());
  addCleanup(pm);
  pm.addPass(createWarpSpecializePass());
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createGuardEpiloguesPass());
  pm.addPass(createPlaceFragmentsPass());
  pm.addPass(createExpandHandoversPass());
  pm.addPass(createExpandEpiloguePass());
  pm.addPass(createAssignCursorsPass());
  pm.addPass(createLowerRingsPass());

  // Spell it out for the hardware.
  pm.addPass(createExpandLoadsPass());
  pm.addPass(createExpandMmasPass());
  pm.addPass(createExpandWgmmasPass());
  pm.addPass(createOverlapStagesPass());
  pm.addPass(createExpandWidensPass());
  pm.addPass(createExpandChunksPass());
  pm.addPass(createAllocateTmemPass());
  pm.addPass(createAllocateSharedPass());
  pm.addPass(createBuildProloguePass());
  pm.addPass(createElectIssuersPass());
  pm.addPass(createBalanceRegistersPass());
  pm.addPass(createPackParametersPass());
  addCleanup(pm);
}

void nvfp4::buildLowerToNVVMPipeline(OpPassManager &pm,
                                     const LowerToNVVMOptions &options) {
  buildHostPreparationPipeline(pm, options.hostABI);
  pm.addPass(createPrepareOperandsPass({options.target}));
  pm.addPass(createOutlineConversionsPass({options.target}));
  pm.addPass(createSelectSchedulePass({options.target}));
  pm.addPass(createTilePass());
  buildKernelPipeline(pm.nest<gpu::GPUModuleOp>().nest<nvtile::KernelOp>());
  buildHostLoweringPipeline(pm, options.hostABI);
  pm.addNestedPass<gpu::GPUModuleOp>(createConvertToNVVMPass());
}

void nvfp4::buildEmbedKernelsPipeline(OpPassManager &pm) {
  pm.addPass(createEmbedKernels());
}
