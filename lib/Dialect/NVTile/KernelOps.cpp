//===- KernelOps.cpp - Kernels and launches -------------------------------===//

#include "nvfp4/Dialect/NVTile/NVTile.h"

using namespace mlir;
using namespace mlir::nvfp4::nvtile;

const nvfp4::Schedule &nvfp4::nvtile::getSchedule(Operation *op) {
  auto kernel = dyn_cast<KernelOp>(op);
  if (!kernel)
    kernel = op->getParentOfType<KernelOp>();
  return kernel.getSchedule().getValue();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel = symbols.lookupNearestSymbolFrom<KernelOp>(*this, getKernel());
  if (!kernel)
    return emitOpError() << "expected " << getKernel() << " to be a kernel";
  size_t each = kernel.getOperandTypes().size(), given = getBuffers().size();
  if (each == 0 || given % each || given / each > kernel.getProblems())
    return emitOpError() << "expected up to " << kernel.getProblems()
                         << " problems of " << each << " operands, but got "
                         << given << " operands";
  return success();
}

LogicalResult RoleOp::verify() {
  if (getBegin() >= getEnd() || getEnd() > 32)
    return emitOpError() << "expected some of warps 0 to 32, but got "
                         << getBegin() << " to " << getEnd();
  return success();
}
