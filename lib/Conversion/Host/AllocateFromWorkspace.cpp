//===- AllocateFromWorkspace.cpp - Places temporaries ---------------------===//

#include "nvfp4/Conversion/Host/Passes.h"
#include "nvfp4/Dialect/NVTile/NVTile.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_ALLOCATEFROMWORKSPACE
#include "nvfp4/Conversion/Host/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;

namespace {
struct AllocateFromWorkspace
    : nvfp4::impl::AllocateFromWorkspaceBase<AllocateFromWorkspace> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](memref::AllocOp alloc) {
      // What is freed was not made by bufferization, and is host memory.
      if (llvm::any_of(alloc->getUsers(), llvm::IsaPred<memref::DeallocOp>))
        return;
      rewriter.setInsertionPoint(alloc);
      rewriter.replaceOpWithNewOp<nvtile::ScratchOp>(alloc, alloc.getType(),
                                                     alloc.getDynamicSizes(),
                                                     /*workspace=*/Value());
    });
  }
};
} // namespace
