//===- WarmCache.cpp - Fetch weights into L2 ahead of time ----------------===//

#include "nvfp4/Transforms/KernelBuilder.h"
#include "nvfp4/Transforms/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_WARMCACHEPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

/// Turns a copy of the loops that load into one that prefetches for the first
/// `stages` iterations of the innermost.
static void keepFirstPrefetches(Operation *loops, int64_t stages) {
  for (scf::ForOp loop : collect<scf::ForOp>(loops)) {
    bool isInnermost = collect<scf::ForOp>(loop).size() == 1;
    KernelBuilder b(loop);
    Int end = b.wrap(loop.getStep()) * (isInnermost ? stages : 1) +
              Value(loop.getLowerBound());
    loop.setUpperBound(end.min(Value(loop.getUpperBound())));
  }
  loops->walk([](Operation *op) {
    if (auto load = dyn_cast<TmaLoadOp>(op);
        load && load.getCache() == CachePolicy::EvictFirst) {
      KernelBuilder b(load);
      TmaWarmOp::create(b, load.getMap(), load.getCoordinates());
    }
    if (isa<TmaLoadOp, BarrierWaitOp, BarrierExpectOp>(op))
      op->erase();
  });
}

namespace {
struct WarmCachePass : nvfp4::impl::WarmCachePassBase<WarmCachePass> {
  void runOnOperation() override {
    int64_t stages = *getSchedule(getOperation()).warmStages;
    if (stages == 0)
      return;
    for (RoleOp role : getOperation().getOps<RoleOp>()) {
      for (scf::ForOp loops :
           llvm::make_early_inc_range(role.getOps<scf::ForOp>()))
        if (contains<TmaLoadOp>(loops))
          keepFirstPrefetches(KernelBuilder(loops).clone(*loops), stages);
    }
  }
};
} // namespace
