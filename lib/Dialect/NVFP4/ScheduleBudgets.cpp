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

/// Returns how many registers of a thread can hold accumulators.
static int64_t countSpareRegisters(const Schedule &schedule, int64_t blocks) {
  // Half of the most that a thread can have. The warps that load give up
  // theirs.
  if (!*schedule.widenInKernel && *schedule.ctasPerSm == 1)
    return 128;
  // Each quarter of an SM divides its registers evenly among its warps.
  constexpr int64_t quarterRegisters = 512, granule = 8;
  constexpr int64_t forLoops = 16, toDecodeBlock = 40;
  int64_t warps =
      kWgmmaThreads / kWarpSize + 1 + *schedule.widenInKernel * kWidenWarps;
  int64_t each = llvm::alignDown(
      quarterRegisters / llvm::divideCeil(warps * *schedule.ctasPerSm, 4),
      granule);
  return std::max<int64_t>(each - forLoops - blocks * toDecodeBlock, 0);
}

static Footprint getWgmmaFootprint(const Schedule &schedule, int64_t products) {
  int64_t rows = products * schedule.getTileM(), columns = schedule.getTileN();
  int64_t depth = schedule.getTileK();
  int64_t wideBytes = columns * depth * sizeof(uint16_t);
  Footprint footprint{};
  int64_t scaleRows = products * llvm::alignTo(schedule.getTileM(), kAtomRows);
  footprint.stageBytes = rows * depth / kValuesPerByte +
                         scaleRows * depth / kValuesPerScale +
                         kSlotBarrierBytes;
  footprint.fixedBytes =
      (rows - rows / *schedule.splitK) * columns * sizeof(float) +
      kSlotBarrierBytes;
  if (*schedule.widenInKernel) {
    // A stage has room for lhs of either width, from any row on.
    int64_t packedBytes = columns * depth / kValuesPerByte +
                          llvm::alignTo(columns + kAtomRows - 1, kAtomRows) *
                              depth / kValuesPerScale;
    footprint.stageBytes +=
        std::max(wideBytes, packedBytes) + kSlotBarrierBytes;
    footprint.fixedBytes +=
        kWidenedSlots * (wideBytes + kSlotBarrierBytes) + kSwizzleAlignment;
  } else {
    footprint.stageBytes += wideBytes;
  }
  footprint.accumulatorRegisters = rows * columns / kWgmmaThreads;
  footprint.spareRegisters = countSpareRegisters(schedule, rows / kTileRowUnit);
  return footprint;
}

Footprint nvfp4::getFootprint(const Schedule &schedule, int64_t products) {
  return schedule.target->tensorCore == TensorCore::Wgmma
             ? getWgmmaFootprint(schedule, products)
             : getTcgen05Footprint(schedule, products);
}

/// Overlapping holds each slot for longer. It gains nothing where another CTA,
/// or a wide MMA, already fills the gap. And given a loop for each width, of
/// two blocks or under stream K, ptxas would run out of registers.
bool Schedule::overlapsStages(int64_t products) const {
  constexpr int64_t leastStages = 3, mostColumns = 128;
  return widensBeforehand() && *ctasPerSm == 1 && *stages >= leastStages &&
         getTileN() <= mostColumns &&
         (*columnStep == 0 ||
          (products * getTileM() == kTileRowUnit && !*streamK));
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
  if (target.hasTensorMemory())
    completeTcgen05Fields(s, products);
  Footprint footprint = getFootprint(s, products);
  s.stages.suggest(std::max<int64_t>(
      1, (s.getSharedBudget() - footprint.fixedBytes) / footprint.stageBytes));

  Schedule::forEachField([&](StringRef key, auto member) {
    if (target.hasField(key))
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
  if (s.interleavesProducts() && products == 1)
    return emitError() << "schedule sets the tile's M to " << s.getTileM()
                       << ", which needs a gated matmul";
  if (s.epilogueColumns.isGiven() && getOwnColumns(s) % *s.epilogueColumns)
    return emitError() << "expected the schedule's epilogue_columns to divide "
                          "the "
                       << getOwnColumns(s)
                       << " columns that each CTA stores, but got "
                       << *s.epilogueColumns;

  Footprint footprint = getFootprint(s, products);
  if (footprint.accumulatorRegisters > footprint.spareRegisters)
    return emitError()
           << "schedule needs " << footprint.accumulatorRegisters
           << " registers a thread for accumulators, but the budget is "
           << footprint.spareRegisters;
  int64_t columns = footprint.getTmemColumns(*s.accumulators);
  if (columns > *s.tmemColumns)
    return emitError() << "schedule needs " << columns
                       << " TMEM columns (accumulators: " << *s.accumulators
                       << " x " << footprint.accumulatorColumns
                       << ", scales: " << footprint.scaleColumns
                       << "), but the budget is " << *s.tmemColumns;
  int64_t bytes = footprint.getSharedBytes(*s.stages);
  if (bytes > s.getSharedBudget())
    return emitError() << "schedule needs " << bytes
                       << " bytes of shared memory (stages: " << *s.stages
                       << " x " << footprint.stageBytes
                       << ", other: " << footprint.fixedBytes << "), but "
                       << s.target->name << " has " << s.getSharedBudget()
                       << (*s.ctasPerSm > 1 ? " for each CTA of an SM" : "");
  return success();
}
