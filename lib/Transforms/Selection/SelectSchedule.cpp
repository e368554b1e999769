//===- SelectSchedule.cpp - Give every matmul a schedule ------------------===//

#include "nvfp4/Transforms/KernelBuilder.h"
#include "nvfp4/Transforms/Passes.h"
#include "nvfp4/Transforms/Selection.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_SELECTSCHEDULEPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;

/// Builds a copy of `op` for each version, in a chain of tests on M.
static void buildVersions(KernelBuilder &b, MatmulOpInterface op,
                          ArrayRef<Version> versions) {
  auto buildFirst = [&] {
    cast<MatmulOpInterface>(b.clone(*op))
        .setScheduleAttr(b.getAttr<ScheduleAttr>(
            versions.front().candidates.front().schedule));
  };
  std::optional<int64_t> maxRows = versions.front().maxRows;
  if (!maxRows)
    return buildFirst();
  Problem problem = op.getProblems().front();
  Int rows = b.dim(problem.out.values, -2);
  Int experts =
      problem.isRagged() ? b.dim(problem.rhs.front().values, 0) : b.index(1);
  b.ifThen(rows < experts * *maxRows + 1, buildFirst,
           [&] { buildVersions(b, op, versions.drop_front()); });
}

namespace {
struct SelectSchedulePass
    : nvfp4::impl::SelectSchedulePassBase<SelectSchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    const Target *gpu = selectTarget(getOperation(), target);
    if (!gpu)
      return signalPassFailure();
    for (MatmulOpInterface op : collect<MatmulOpInterface>(getOperation())) {
      FailureOr<SmallVector<Version, 1>> versions = selectVersions(op, *gpu);
      if (failed(versions))
        return signalPassFailure();
      KernelBuilder b(op);
      if (versions->size() == 1) {
        op.setScheduleAttr(b.getAttr<ScheduleAttr>(
            versions->front().candidates.front().schedule));
        continue;
      }
      buildVersions(b, op, *versions);
      op.erase();
    }
  }
};
} // namespace
