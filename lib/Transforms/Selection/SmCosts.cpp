//===- SmCosts.cpp - The costs that depend on the tensor core -------------===//

#include "SmCosts.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nvfp4;

double nvfp4::overlap(double first, double second) {
  constexpr double sharpness = 16;
  double longer = std::max(first, second), shorter = std::min(first, second);
  if (longer == 0)
    return 0;
  return longer *
         std::pow(1 + std::pow(shorter / longer, sharpness), 1 / sharpness);
}

/// For one stage's MMAs. An operand in the collector is not read again.
static double getMmaCycles(const Schedule &s, const Workload &workload) {
  const TargetSpeeds &speeds = s.target->speeds;
  double cycles = 0;
  for (int64_t product = 0; product < workload.products; ++product) {
    int64_t rows =
        (product && *s.reuseLhs ? 0 : kTmemLanes) + s.getTileN() / *s.ctaGroup;
    cycles += std::max(s.getTileN() * speeds.mmaCyclesPerColumn,
                       1.0 * rows * *s.mmaK / kValuesPerByte /
                           speeds.sharedBytesPerCycle);
  }
  return cycles * s.getTileK() / *s.mmaK;
}

/// To drain one tile. Columns past the output's edge are skipped.
static double getEpilogueCycles(const Schedule &s, const Workload &workload) {
  const TargetSpeeds &speeds = s.target->speeds;
  int64_t live = 0;
  for (const ProblemSizes &sizes : workload.problems)
    live = std::max(live, s.orient(sizes.m, sizes.n)[1]);
  live =
      std::min<int64_t>(llvm::alignTo(live, *s.epilogueColumns), s.getTileN());
  double stored = std::min(live, s.getTileN() / *s.splitK);
  // A gate costs as much as another accumulator, and storing each element by
  // itself half as much.
  double passes = 2 * workload.products - 1 + (*s.swap ? 0.5 : 0);
  double cycles = stored * std::max(passes * speeds.epilogueCyclesPerColumn,
                                    kTmemLanes * workload.outputBytes /
                                        speeds.storeBytesPerCycle);
  if (*s.splitK == 1)
    return cycles;
  // Each part is sent, and then added.
  double moved = stored * (*s.splitK - 1) * workload.products;
  return cycles + 2 * speeds.clusterLatency +
         moved * (kTmemLanes * sizeof(float) / speeds.storeBytesPerCycle +
                  speeds.epilogueCyclesPerColumn / 2);
}

static SmCosts getTcgen05Costs(const Schedule &s, const Workload &workload) {
  const TargetSpeeds &speeds = s.target->speeds;
  Footprint footprint = getFootprint(s, workload.products);
  SmCosts costs{};
  costs.mma = getMmaCycles(s, workload);
  costs.multiply = costs.mma + speeds.scaleCopyCycles * footprint.scaleColumns /
                                   kAtomColumns;
  costs.epilogue = getEpilogueCycles(s, workload);
  // The next tile's MMAs wait until the columns that they need are drained:
  // all, without a second accumulator.
  double drain = *s.accumulators == 1 ? costs.epilogue
                                      : footprint.overlapColumns *
                                            speeds.epilogueCyclesPerColumn;
  costs.stall =
      drain > 0 ? speeds.mmaLatency + drain + speeds.clusterLatency : 0;
  costs.lhsBytesPerValue = kBytesPerValue;
  return costs;
}

/// For one stage, `width` columns wide.
static double getWgmmaStageCycles(const Schedule &s, int64_t products,
                                  int64_t width) {
  const TargetSpeeds &speeds = s.target->speeds;
  int64_t steps =
      products * s.getTileM() / kTileRowUnit * s.getTileK() / *s.mmaK;
  // Decoding shares the schedulers and the registers with the MMAs, and hides
  // only behind long ones.
  double issue =
      steps * (speeds.decodeCycles + width * speeds.decodeCyclesPerColumn);
  // Another CTA's warps fill some of the gaps.
  constexpr double sharedIssue = 0.9;
  if (*s.ctasPerSm > 1)
    issue *= sharedIssue;
  // A stage starts with no MMA in flight, unless the stage before or another
  // CTA has one.
  double start = s.overlapsStages(products) || *s.ctasPerSm > 1
                     ? speeds.overlappedStageCycles
                     : speeds.stageCycles;
  double cycles =
      overlap(steps * width * speeds.mmaCyclesPerColumn, issue) + start;
  if (!*s.widenInKernel)
    return cycles;
  int64_t values = s.getTileN() * s.getTileK();
  return overlap(cycles + speeds.widenStageCycles +
                     values * speeds.widenCyclesPerValue,
                 values * speeds.widenerCyclesPerValue);
}

static SmCosts getWgmmaCosts(const Schedule &s, const Workload &workload) {
  const TargetSpeeds &speeds = s.target->speeds;
  int64_t columns =
      workload.products * s.getTileM() / kTileRowUnit * s.getTileN();
  SmCosts costs{};
  costs.mma = speeds.mmaCyclesPerColumn * columns * s.getTileK() / *s.mmaK;
  costs.multiply = getWgmmaStageCycles(s, workload.products, s.getTileN());
  costs.epilogue = columns * speeds.epilogueCyclesPerColumn;
  if (*s.splitK > 1)
    costs.epilogue += speeds.clusterLatency + (1 - 1.0 / *s.splitK) * columns *
                                                  kTileRowUnit * sizeof(float) /
                                                  speeds.storeBytesPerCycle;
  costs.stall = costs.epilogue / *s.ctasPerSm;
  if (*s.widenInKernel) {
    // Nothing hides the first stage's widening.
    costs.preparation =
        2 * speeds.widenCyclesPerValue * s.getTileN() * s.getTileK();
    costs.lhsBytesPerValue = kBytesPerValue;
    return costs;
  }
  costs.preparation = speeds.widenLatency;
  for (const ProblemSizes &sizes : workload.problems)
    costs.preparation +=
        1.0 * sizes.batch * sizes.m * sizes.k / speeds.widenValuesPerCycle;
  costs.lhsBytesPerValue = sizeof(uint16_t);
  return costs;
}

double nvfp4::getTrimmedCost(const Schedule &s, int64_t products,
                             int64_t live) {
  if (*s.columnStep == 0)
    return 1;
  int64_t width =
      std::min<int64_t>(llvm::alignTo(live, *s.columnStep), s.getTileN());
  return getWgmmaStageCycles(s, products, width) /
         getWgmmaStageCycles(s, products, s.getTileN());
}

int64_t nvfp4::getStageOverhead(const Schedule &s, int64_t products) {
  int64_t half = s.getTileN() / 2;
  double full = getWgmmaStageCycles(s, products, s.getTileN());
  double column = (full - getWgmmaStageCycles(s, products, half)) / half;
  return std::max<int64_t>(std::lround(full / column) - s.getTileN(), 0);
}

SmCosts nvfp4::getSmCosts(const Schedule &schedule, const Workload &workload) {
  return schedule.target->tensorCore == TensorCore::Wgmma
             ? getWgmmaCosts(schedule, workload)
             : getTcgen05Costs(schedule, workload);
}
