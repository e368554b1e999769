//===- SmCosts.h - The costs that depend on the tensor core -----*- C++ -*-===//

#ifndef NVFP4_TRANSFORMS_SELECTION_SMCOSTS_H
#define NVFP4_TRANSFORMS_SELECTION_SMCOSTS_H

#include "nvfp4/Dialect/NVFP4/Format.h"
#include "nvfp4/Transforms/CostModel.h"

namespace mlir::nvfp4 {

/// Four bits for a value, and a byte for every 16.
constexpr double kBytesPerValue = 0.5 + 1.0 / kValuesPerScale;

/// The time for two limits that apply at once. It is the longer of theirs,
/// and up to 4% more as they near each other.
double overlap(double first, double second);

/// Times are in cycles.
struct SmCosts {
  /// For one stage: its MMAs alone, and with all that feeds them.
  double mma, multiply;
  /// To drain one tile, and the part of that for which the next tile waits.
  double epilogue, stall;
  /// For any kernel that runs first.
  double preparation;
  double lhsBytesPerValue;
};

SmCosts getSmCosts(const Schedule &schedule, const Workload &workload);

/// Returns what a stage costs with only `live` of its columns, as a part of
/// what it costs with all.
double getTrimmedCost(const Schedule &schedule, int64_t products, int64_t live);

} // namespace mlir::nvfp4

#endif // NVFP4_TRANSFORMS_SELECTION_SMCOSTS_H
