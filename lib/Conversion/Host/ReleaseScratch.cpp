//===- ReleaseScratch.cpp - Gives scratch memory back ---------------------===//

#include "BufferUses.h"
#include "nvfp4/Conversion/Host/Passes.h"
#include "nvfp4/Dialect/NVTile/NVTile.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_RELEASESCRATCH
#include "nvfp4/Conversion/Host/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

namespace {
struct Release {
  /// The op that it follows.
  Operation *place;
  ScratchOp scratch;
  Value stream;
};
} // namespace

/// The workspace is a stack, so a buffer stays until those above it are dead.
static void planReleases(Block &block, const BufferUses &uses,
                         SmallVectorImpl<Release> &releases) {
  SmallVector<std::pair<ScratchOp, Lifetime>> stack;
  for (Operation &op : block) {
    if (auto scratch = dyn_cast<ScratchOp>(op);
        scratch && !scratch.getWorkspace())
      if (std::optional<Lifetime> lifetime = uses.findLifetime(scratch))
        stack.emplace_back(scratch, *lifetime);
    while (!stack.empty() && !op.isBeforeInBlock(stack.back().second.last)) {
      auto [scratch, lifetime] = stack.pop_back_val();
      releases.push_back({&op, scratch, lifetime.stream});
    }
  }
}

namespace {
struct ReleaseScratch : nvfp4::impl::ReleaseScratchBase<ReleaseScratch> {
  void runOnOperation() override {
    SmallVector<Release> releases;
    for (Operation &function : getOperation().getOps()) {
      if (!isa<FunctionOpInterface>(function))
        continue;
      BufferUses uses(&function);
      function.walk(
          [&](Block *block) { planReleases(*block, uses, releases); });
    }
    OpBuilder b(&getContext());
    for (auto [place, scratch, stream] : llvm::reverse(releases)) {
      b.setInsertionPointAfter(place);
      ReleaseScratchOp::create(b, scratch.getLoc(), scratch.getResult(0),
                               stream);
    }
  }
};
} // namespace
