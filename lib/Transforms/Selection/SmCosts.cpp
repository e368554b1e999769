//===- SmCosts.cpp - The costs that depend on the tensor core -------------===//

#include "SmCosts.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nvfp4;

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

static SmCosts getWgmmaCosts(const Schedule &s, const Workload &workload) {
  const TargetSpeeds &speeds = s.target->speeds;
  int64_t blocks = workload.products * s.getTileM() / kTileRowUnit;
  int64_t steps = blocks * s.getTileK() / *s.mmaK,
          columns = blocks * s.getTileN();
  SmCosts costs{};
  costs.mma = steps * s.getTileN() * speeds.mmaCyclesPerColumn;
  // Decoding hides well only behind much longer MMAs, and a stage starts with
  // none in flight.
  costs.multiply =
      std::hypot(costs.mma, steps * speeds.decodeCycles) + speeds.stageCycles;
  costs.epilogue = columns * speeds.epilogueCyclesPerColumn;
  if (*s.splitK > 1)
    costs.epilogue += 2 * speeds.clusterLatency +
                      (*s.splitK - 1.0) * columns * kTileRowUnit *
                          sizeof(float) / speeds.storeBytesPerCycle;
  costs.stall = costs.epilogue;
  for (const ProblemSizes &sizes : workload.problems)
    costs.preparation +=
        1.0 * sizes.batch * sizes.m * sizes.k / speeds.widenValuesPerCycle;
  costs.lhsBytesPerValue = sizeof(uint16_t);
  return costs;
}

SmCosts nvfp4::getSmCosts(const Schedule &schedule, const Workload &workload) {
  return schedule.target->tensorCore == TensorCore::Wgmma
             ? getWgmmaCosts(schedule, workload)
             : getTcgen05Costs(schedule, workload);
}
