//===- Fuse.cpp - Fuses matmuls with their consumers ----------------------===//

#include "Fusion.h"

#include "nvfp4/Linalg/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_FUSEPASS
#include "nvfp4/Linalg/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;

namespace {
struct FusePass : nvfp4::impl::FusePassBase<FusePass> {
  void runOnOperation() override { nvfp4::fuseConsumers(getOperation()); }
};
} // namespace
