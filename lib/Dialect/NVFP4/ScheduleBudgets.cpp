//===- ScheduleBudgets.cpp - What fits on chip ----------------------------===//

#include "nvfp4/Dialect/NVFP4/Format.h"
#include "nvfp4/Dialect/NVFP4/Schedule.h"

#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace mlir;
using namespace mlir::nvfp4;

/// A full and an empty barrier.
static constexpr int64_t kSlotBarrierBytes = 2 * kBarrierBytes;
/// The barriers of the accumulators and of split K, and the address of TMEM
/// with its own.
static constexpr int64_t kBookkeepingBytes = 4 * kSlotBarrierBytes;

/// Half of the most that a thread can have. Decoding needs the others.
static constexpr int64_t kMaxAccumulatorRegisters = 128;

/// The columns of a tile that one CTA stores.
static int64_t getOwnColumns(const Schedule &schedule) {
  return schedule.getTileN() / *schedule.splitK;
}

static Footprint getTcgen05Footprint(const Schedule &schedule,
                                     int64_t products) {
  auto [mSides, nSides] = schedule.orient<int64_t>(1, products);
  int64_t columns = schedule.getTileN(), depth = schedule.getTileK();
  int64_t rows = mSides * kTmemLanes + nSides * columns / *schedule.ctaGroup;
  int64_t atoms = (mSides + nSides * llvm::divideCeil(columns, kAtomRows)) *
                  (depth / kAtomDepth);
  int64_t receivedColumns = (*schedule.splitK - 1) * getOwnColumns(schedule);

  Footprint footprint{};
  footprint.stageBytes =
      rows * depth / kValuesPerByte + atoms * kAtomBytes + kSlotBarrierBytes;
  footprint.fixedBytes =
      products * receivedColumns * kTmemLanes * sizeof(float) +
      kBookkeepingBytes;
  footprint.accumulatorColumns = products * columns;
  footprint.scaleColumns = atoms * kAtomColumns;

  // The epilogue frees shared columns by draining them first. That pays only
  // if they are few, and a split tile drains nothing until its peers deliver.
  int64_t excess = 2 * footprint.accumulatorColumns + footprint.scaleColumns -
                   schedule.target->tmemColumns;
  int64_t overlap =
      llvm::alignTo(std::max<int64_t>(excess, 0), *schedule.epilogueColumns);
  bool canOverlap = *schedule.splitK == 1 && 2 * overlap <= columns;
  footprint.overlapColumns = canOverlap ? overlap : 0;
  return footprint;
}

static Footprint getWgmmaFootprint(const Schedule &schedule, int64_t products) {
  int64_t rows = products * schedule.getTileM(), columns = schedule.getTileN();
  int64_t depth = schedule.getTileK();
  Footprint footprint{};
  footprint.stageBytes =
      rows * (depth / kValuesPerByte + depth / kValuesPerScale) +
      columns * depth * sizeof(uint16_t) + kSlotBarrierBytes;
  footprint.fixedBytes =
      (rows - rows / *schedule.splitK) * columns * sizeof(float) +
      kSlotBarrierBytes;
  footprint.accumulatorRegisters = rows * columns / kWgmmaThreads;
  return footprint;
}

Footprint nvfp4::getFootprint(const Schedule &schedule, int64_t products) {
  return schedule.target->tensorCore == TensorCore::Wgmma
             ? getWgmmaFootprint(schedule, products)
             : getTcgen05Footprint(schedule, products);
}

static void completeTcgen05Fields(Schedule &s, int64_t products) {
  s.ctaGroup = s.getImpliedCtaGroup();
  s.reuseLhs.suggest(products > 1 && !*s.swap);
  s.epilogueColumns.suggest(std::gcd(*s.epilogueColumns, getOwnColumns(s)));

  Footprint footprint = getFootprint(s, products);
  int64_t room =
      s.tmemColumns.isGiven() ? *s.tmemColumns : s.target->tmemColumns;
  s.accumulators.suggest(footprint.getTmemColumns(2) <= room ? 2 : 1);
  s.tmemColumns.suggest(std::min<int64_t>(
      room, llvm::PowerOf2Ceil(footprint.getTmemColumns(*s.accumulators))));
}

Schedule nvfp4::completeSchedule(Schedule s, int64_t products) {
  const Target &target = *s.target;
  s.tile.suggest({*s.ctaGroup * kTmemLanes, s.getTileN(), s.getTileK()});
  if (target.tensorCore == TensorCore::Tcgen05)
    completeTcgen05Fields(s, products);
  Footprint footprint = getFootprint(s, products);
  s.stages.suggest(
      std::max<int64_t>(1, (target.sharedMemoryBytes - footprint.fixedBytes) /
                               footprint.stageBytes));

  Schedule::forEachField([&](StringRef key, auto member) {
    if (!llvm::is_contained(target.absentFields, key))
      (s.*member).suggest(*(s.*member));
  });
  return s;
}

LogicalResult
nvfp4::verifyBudgets(const Schedule &s, int64_t products,
                     function_ref<InFlightDiagnostic()> emitError) {
  if (*s.reuseLhs && (products == 1 || *s.swap))
    return emitError() << "schedule sets reuse_lhs, which needs a gated matmul "
                          "whose operands are not swapped";
  if (s.epilogueColumns.isGiven() && getOwnColumns(s) % *s.epilogueColumns)
    return emitError() << "expected the schedule's epilogue_columns to divide "
                          "the "
                       << getOwnColumns(s)
                       << " columns that each CTA stores, but got "
                       << *s.epilogueColumns;

  Footprint footprint = getFootprint(s, products);
  if (footprint.accumulatorRegisters > kMaxAccumulatorRegisters)
    return emitError()
           << "schedule needs " << footprint.accumulatorRegisters
           << " registers a thread for accumulators, but the budget is "
           << kMaxAccumulatorRegisters;
  int64_t columns = footprint.getTmemColumns(*s.accumulators);
  if (columns > *s.tmemColumns)
    return emitError() << "schedule needs " << columns
                       << " TMEM columns (accumulators: " << *s.accumulators
                       << " x " << footprint.accumulatorColumns
                       << ", scales: " << footprint.scaleColumns
                       << "), but the budget is " << *s.tmemColumns;
  int64_t bytes = footprint.getSharedBytes(*s.stages);
  if (bytes > s.target->sharedMemoryBytes)
    return emitError() << "schedule needs " << bytes
                       << " bytes of shared memory (stages: " << *s.stages
                       << " x " << footprint.stageBytes
                       << ", other: " << footprint.fixedBytes << "), but "
                       << s.target->name << " has "
                       << s.target->sharedMemoryBytes;
  return success();
}
