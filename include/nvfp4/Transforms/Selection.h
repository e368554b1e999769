//===- Selection.h - Choosing a schedule ------------------------*- C++ -*-===//

#ifndef NVFP4_TRANSFORMS_SELECTION_H
#define NVFP4_TRANSFORMS_SELECTION_H

#include "nvfp4/Transforms/CostModel.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::nvfp4 {

/// A complete, legal schedule.
struct Candidate {
  Schedule schedule;
  Estimate estimate;
};

/// Returns the target called `name`, which every schedule in `module` must name
/// too. Without a name, the schedules decide, and then the default does.
const Target *selectTarget(ModuleOp module, StringRef name);

/// Returns true if CTAs share SMs though each could have its own, or are left
/// with a single stage. The model does not see what either costs.
bool sharesSmsInVain(const Schedule &schedule, const Estimate &modelled);

/// Returns the candidates that keep every field of the op's own schedule, the
/// fastest on `workload` first. If there is none, reports why.
FailureOr<SmallVector<Candidate, 0>> rankSchedules(MatmulOpInterface op,
                                                   const Target &target,
                                                   const Workload &workload);

/// The values of M that are greater than `after`, up to `last` if there is one.
/// For a ragged op they count rows an expert.
struct RowRange {
  int64_t after;
  std::optional<int64_t> last;
};

/// A schedule, and the ranges that it serves, in ascending order.
struct Version {
  Schedule schedule;
  SmallVector<RowRange> rows;
};

/// Returns the versions of `op` to compile, in the order of their first rows.
/// Only a dynamic M gives several.
FailureOr<SmallVector<Version, 1>> selectVersions(MatmulOpInterface op,
                                                  const Target &target);

/// Describes, for each matmul in `module`, the choice and the reasons for it.
LogicalResult explainSchedules(ModuleOp module, StringRef targetName,
                               raw_ostream &os);

} // namespace mlir::nvfp4

#endif // NVFP4_TRANSFORMS_SELECTION_H
