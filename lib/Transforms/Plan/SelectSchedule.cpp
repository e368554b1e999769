//===- SelectSchedule.cpp - Give every matmul a schedule ------------------===//

#include "nvfp4/Schedule/Selection.h"
#include "nvfp4/Transforms/KernelBuilder.h"
#include "nvfp4/Transforms/Passes.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_SELECTSCHEDULEPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

/// Tests whether `op` has rows in one of `ranges`, given that it has none in
/// the ranges before the first.
static Value buildTest(KernelBuilder &b, MatmulOpInterface op,
                       ArrayRef<RowRange> ranges) {
  Problem problem = op.getProblems().front();
  Int rows = b.dim(problem.out.values, -2);
  Int experts =
      problem.isRagged() ? b.dim(problem.rhs.front().values, 0) : b.index(1);
  auto isUpTo = [&](std::optional<int64_t> last) {
    return last ? rows < experts * *last + 1 : b.boolean(true);
  };
  Int isServed = isUpTo(ranges.front().last);
  for (RowRange range : ranges.drop_front()) {
    Int isAfter = rows > experts * range.after;
    isServed = isServed | (isAfter & isUpTo(range.last));
  }
  return isServed;
}

/// Builds a copy of `op` for each variant, in a chain of tests on M.
static void buildVariants(KernelBuilder &b, MatmulOpInterface op,
                          ArrayRef<Variant> variants) {
  auto buildFirst = [&] {
    cast<MatmulOpInterface>(b.clone(*op))
        .setScheduleAttr(b.getAttr<ScheduleAttr>(variants.front().schedule));
  };
  if (variants.size() == 1)
    return buildFirst();
  b.ifThen(buildTest(b, op, variants.front().rows), buildFirst,
           [&] { buildVariants(b, op, variants.drop_front()); });
}

namespace {
struct SelectSchedulePass
    : nvfp4::impl::SelectSchedulePassBase<SelectSchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    const Target *gpu = selectTarget(getOperation(), target);
    if (!gpu)
      return signalPassFailure();
    // A model repeats its layers, and selection sees nothing else of an op.
    using Signature = std::tuple<OperationName, Attribute, Type>;
    DenseMap<Signature, SmallVector<Variant, 1>> known;
    for (MatmulOpInterface op : collect<MatmulOpInterface>(getOperation())) {
      KernelBuilder b(op);
      auto &variants = known[{
          op->getName(), op->getAttrDictionary(),
          b.getFunctionType(op->getOperandTypes(), op->getResultTypes())}];
      if (variants.empty()) {
        auto selected = selectVariants(op, *gpu);
        if (failed(selected))
          return signalPassFailure();
        variants = std::move(*selected);
      }
      if (variants.size() == 1) {
        op.setScheduleAttr(b.getAttr<ScheduleAttr>(variants.front().schedule));
        continue;
      }
      buildVariants(b, op, variants);
      op.erase();
    }
  }
};
} // namespace
