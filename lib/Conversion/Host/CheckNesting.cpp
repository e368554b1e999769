//===- CheckNesting.cpp - Bounds the depth of regions and calls -----------===//
//
// Later passes recurse through both, and so does the host code itself.
//
//===----------------------------------------------------------------------===//

#include "nvfp4/Conversion/Host/Passes.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/CallInterfaces.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_CHECKNESTING
#include "nvfp4/Conversion/Host/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;

static constexpr unsigned kMaxDepth = 256;

namespace {
class DepthMeter {
public:
  /// The levels within `op`, which has `above` levels around it.
  FailureOr<unsigned> measure(Operation *op, unsigned above) {
    // A function that is called again costs one look-up.
    auto known = depths.find(op);
    if (above + (known == depths.end() ? 0 : known->second) > kMaxDepth)
      return emitError(op->getLoc())
             << "expected regions and calls to be nested at most " << kMaxDepth
             << " deep, and no recursion";
    if (known != depths.end())
      return known->second;

    SmallVector<Operation *> inner;
    if (auto call = dyn_cast<CallOpInterface>(op))
      if (auto callee = dyn_cast_or_null<CallableOpInterface>(
              call.resolveCallableInTable(&symbols)))
        inner.push_back(callee);
    for (Region &region : op->getRegions())
      llvm::append_range(inner, llvm::make_pointer_range(region.getOps()));
    // A function adds a level, so its call does not.
    unsigned own = op->getNumRegions() != 0, depth = 0;
    for (Operation *next : inner) {
      FailureOr<unsigned> below = measure(next, above + own);
      if (failed(below))
        return failure();
      depth = std::max(depth, own + *below);
    }
    if (isa<CallableOpInterface>(op))
      depths[op] = depth;
    return depth;
  }

private:
  SymbolTableCollection symbols;
  DenseMap<Operation *, unsigned> depths;
};

struct CheckNesting : nvfp4::impl::CheckNestingBase<CheckNesting> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    if (failed(DepthMeter().measure(getOperation(), 0)))
      signalPassFailure();
  }
};
} // namespace
