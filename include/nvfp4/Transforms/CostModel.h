//===- CostModel.h - How long a schedule might take -------------*- C++ -*-===//

#ifndef NVFP4_TRANSFORMS_COSTMODEL_H
#define NVFP4_TRANSFORMS_COSTMODEL_H

#include "nvfp4/Dialect/NVFP4/NVFP4.h"

namespace mlir::nvfp4 {

/// What a kernel has to do, with every size known.
struct Workload {
  SmallVector<ProblemSizes> problems;
  /// The number of right operands, and the size of an output element.
  int64_t products = 1, outputBytes = 2;
  /// False if some size is a guess.
  bool isExact = true;
  /// False if some size may be far larger than its guess.
  bool isBounded = true;
  /// If true, each problem is a batch of experts with equally many rows.
  bool isRagged = false;
};

/// Returns the workload of `op`, guessing typical values for dynamic sizes.
/// `rows`, if given, stands in for a dynamic M, or if the op is ragged, for M /
/// E.
Workload getWorkload(MatmulOpInterface op, std::optional<int64_t> rows = {});

/// A modelled run with a cold L2, right after another kernel.
struct Estimate {
  double microseconds;
  /// What takes the largest part of that time.
  StringRef bound;
  /// The CTAs that have work, and the tiles that the busiest one gets.
  int64_t ctas, waves;
  /// The cycles for which the busiest SM's tensor core is taken.
  double mmaCycles;
  /// The bytes that TMA reads from L2.
  double loadedBytes;
};

/// Models a complete schedule.
Estimate estimate(const Schedule &schedule, const Workload &workload);

/// Under wgmma, a stage takes about as long as its width plus this many
/// columns.
int64_t getStageOverhead(const Schedule &schedule, int64_t products);

/// Returns how many clusters' tiles cover one output, along its M and its N.
std::array<int64_t, 2> countTiles(const Schedule &schedule,
                                  const ProblemSizes &sizes);

} // namespace mlir::nvfp4

#endif // NVFP4_TRANSFORMS_COSTMODEL_H
