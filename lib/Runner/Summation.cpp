//===- Summation.cpp - How far a tensor core's sum may be off -------------===//
//
// Hopper's tensor core is the coarser one. In each step it truncates 16
// products to 2^-25 of the largest addend, and their sum to 2^-23 of itself. So
// a step loses at most 5 units, where a unit is 2^-23 of the partial sum.
// Blackwell's loses about one unit in a step of 64 products.
//
// That worst case is far above the usual one. Truncation is toward zero, so the
// products' losses cancel unless most have one sign, and the sum's own loss
// shows only after hundreds of steps.
//
//===----------------------------------------------------------------------===//

#include "Summation.h"

#include <algorithm>
#include <cmath>

using namespace mlir::nvfp4;

static constexpr double kStepDepth = 16, kUnit = 0x1p-23, kWorstUnits = 5;
/// What a step may lose of a subnormal sum, which a kernel may hold scaled
/// down.
static constexpr double kLeastLoss = 0x1p-140;

/// The ordinary error covers this much of K. It covers less if the terms mostly
/// have one sign, and a 16-bit lhs gives them more bits to lose.
static constexpr double kOrdinaryDepth = 8192, kOneSidedDepth = 4096,
                        kWideOneSidedDepth = 2048;
/// Terms of random signs do not keep a sum this many deviations from zero.
static constexpr double kOneSidedDeviations = 5;

SummationBound::SummationBound(llvm::ArrayRef<Sum> sums, int64_t depth,
                               bool hasWideLhs)
    : depth(static_cast<double>(depth)),
      oneSidedDepth(hasWideLhs ? kWideOneSidedDepth : kOneSidedDepth) {
  double largest = 0, reach = 0;
  for (const Sum &sum : sums) {
    if (!std::isfinite(sum.value))
      continue;
    largest = std::max(largest, std::abs(sum.value));
    reach += sum.reach / static_cast<double>(sums.size());
  }
  // If the sums are few, all may end nearer to zero than they were on the way.
  ordinaryError = kOrdinaryError * std::max(largest, 2 * reach);
}

double SummationBound::getOrdinaryError(const Sum &sum) const {
  // Within a slice, a partial sum may stray by that slice's terms at each end.
  double worst =
      kWorstUnits * kUnit / kStepDepth *
      (depth * sum.reach + 2 * std::min<double>(depth, kSliceDepth) * sum.mass);
  return std::fmin(ordinaryError, worst);
}

double SummationBound::getDrift(const Sum &sum) const {
  if (!std::isfinite(sum.value) || sum.mass == 0)
    return 0;
  bool isOneSided =
      sum.reach * std::sqrt(depth) > kOneSidedDeviations * sum.mass;
  double units = isOneSided ? kWorstUnits * (depth - oneSidedDepth)
                            : depth - kOrdinaryDepth;
  return (std::max(units, 0.0) * kUnit * sum.reach + depth * kLeastLoss) /
         kStepDepth;
}
