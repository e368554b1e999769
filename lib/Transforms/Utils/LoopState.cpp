//===- LoopState.cpp - State that outlives loop iterations ----------------===//

#include "nvfp4/Transforms/LoopState.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::nvfp4;

FailureOr<LoopState> nvfp4::carryState(
    Block &block, LoopState state, ArrayRef<Operation *> users,
    function_ref<LoopState(Operation *, const LoopState &)> update) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (llvm::is_contained(users, &op)) {
      state = update(&op, state);
      continue;
    }
    if (llvm::none_of(users,
                      [&](Operation *user) { return op.isAncestor(user); }))
      continue;
    auto loop = dyn_cast<scf::ForOp>(op);
    if (!loop)
      return op.emitOpError("cannot carry state; only 'scf.for' can");

    IRRewriter rewriter(loop.getContext());
    loop = cast<scf::ForOp>(**loop.replaceWithAdditionalIterOperands(
        rewriter, state, /*replaceInitOperandUsesInLoop=*/false));
    size_t size = state.size();
    FailureOr<LoopState> next = carryState(
        *loop.getBody(), LoopState(loop.getRegionIterArgs().take_back(size)),
        users, update);
    if (failed(next))
      return failure();
    Operation *yield = loop.getBody()->getTerminator();
    yield->setOperands(yield->getNumOperands() - size, size, *next);
    state = LoopState(loop.getResults().take_back(size));
  }
  return state;
}
