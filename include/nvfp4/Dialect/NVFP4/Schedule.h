//===- Schedule.h - How a matmul is mapped to a GPU -------------*- C++ -*-===//

#ifndef NVFP4_DIALECT_NVFP4_SCHEDULE_H
#define NVFP4_DIALECT_NVFP4_SCHEDULE_H

#include "nvfp4/Dialect/NVFP4/Target.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OpImplementation.h"

#include <array>

#include "nvfp4/Dialect/NVFP4/NVFP4Enums.h.inc"

namespace mlir::nvfp4 {

/// A value that a schedule may leave open. An open one reads as its default.
template <typename T>
class ScheduleField {
public:
  explicit ScheduleField(T fallback) : value(fallback) {}

  ScheduleField &operator=(T chosen) {
    value = chosen;
    given = true;
    return *this;
  }
  /// Sets the field unless it is already set.
  void suggest(T chosen) {
    if (!given)
      *this = chosen;
  }

  bool isGiven() const { return given; }
  const T &operator*() const { return value; }
  bool operator==(const ScheduleField &other) const {
    return given == other.given && value == other.value;
  }

private:
  T value;
  bool given = false;
};

/// The contents of `#nvfp4.schedule`, whose documentation explains each field.
struct Schedule {
  explicit Schedule(const Target &target) : target(&target) {}

  const Target *target;
  ScheduleField<std::array<int64_t, 3>> tile{{128, 128, 256}};
  ScheduleField<int64_t> stages{1};
  ScheduleField<int64_t> ctaGroup{1};
  ScheduleField<std::array<int64_t, 2>> cluster{{1, 1}};
  ScheduleField<int64_t> splitK{1};
  ScheduleField<bool> streamK{false};
  /// wgmma takes decoded weights only on its M side.
  ScheduleField<bool> swap{target->needsWidening()};
  ScheduleField<int64_t> accumulators{1};
  ScheduleField<int64_t> tmemColumns{0};
  ScheduleField<int64_t> mmaK{target->mmaDepth};
  ScheduleField<bool> reuseLhs{false};
  ScheduleField<bool> interleaveScales{true};
  ScheduleField<int64_t> epilogueColumns{32};
  ScheduleField<bool> widenInKernel{false};
  ScheduleField<int64_t> columnStep{0};
  ScheduleField<int64_t> ctasPerSm{1};
  ScheduleField<Raster> raster{Raster::M};
  ScheduleField<int64_t> rasterBand{0};
  ScheduleField<bool> sortGroups{false};
  ScheduleField<int64_t> ctas{0};
  ScheduleField<CachePolicy> lhsCache{CachePolicy::Normal};
  ScheduleField<CachePolicy> rhsCache{CachePolicy::Normal};
  ScheduleField<bool> prefetch{true};
  ScheduleField<bool> lateAlloc{true};
  ScheduleField<bool> dependentLaunch{true};

  /// Calls `visit(key, member)` for each field, in printing order.
  template <typename Visitor>
  static void forEachField(Visitor &&visit) {
    visit("tile", &Schedule::tile);
    visit("stages", &Schedule::stages);
    visit("cta_group", &Schedule::ctaGroup);
    visit("cluster", &Schedule::cluster);
    visit("split_k", &Schedule::splitK);
    visit("stream_k", &Schedule::streamK);
    visit("swap", &Schedule::swap);
    visit("accumulators", &Schedule::accumulators);
    visit("tmem_columns", &Schedule::tmemColumns);
    visit("mma_k", &Schedule::mmaK);
    visit("reuse_lhs", &Schedule::reuseLhs);
    visit("interleave_scales", &Schedule::interleaveScales);
    visit("epilogue_columns", &Schedule::epilogueColumns);
    visit("widen_in_kernel", &Schedule::widenInKernel);
    visit("column_step", &Schedule::columnStep);
    visit("ctas_per_sm", &Schedule::ctasPerSm);
    visit("raster", &Schedule::raster);
    visit("raster_band", &Schedule::rasterBand);
    visit("sort_groups", &Schedule::sortGroups);
    visit("ctas", &Schedule::ctas);
    visit("lhs_cache", &Schedule::lhsCache);
    visit("rhs_cache", &Schedule::rhsCache);
    visit("prefetch", &Schedule::prefetch);
    visit("late_alloc", &Schedule::lateAlloc);
    visit("dependent_launch", &Schedule::dependentLaunch);
  }

  /// The tile's extents, on the MMA's own axes.
  int64_t getTileM() const { return (*tile)[0]; }
  int64_t getTileN() const { return (*tile)[1]; }
  int64_t getTileK() const { return (*tile)[2]; }

  /// The CTAs that share an MMA: as given, or else as the tile implies.
  int64_t getImpliedCtaGroup() const {
    return ctaGroup.isGiven() || !target->hasField("cta_group")
               ? *ctaGroup
               : getTileM() / kTmemLanes;
  }

  /// Whether a kernel of its own widens the left operand, before the matmul.
  bool widensBeforehand() const {
    return target->needsWidening() && !*widenInKernel;
  }

  /// Whether one wgmma multiplies the rows of both weights of a gated matmul.
  bool interleavesProducts() const { return getTileM() < kTileRowUnit; }

  /// Under wgmma, a thread has four sums, which split K sends at once, in each
  /// run of this many columns.
  int64_t getSentColumns() const { return interleavesProducts() ? 16 : 8; }

  /// Whether a stage's wgmmas start before those of the one before have ended.
  bool overlapsStages(int64_t products) const;

  /// The number of CTAs in a cluster.
  int64_t getClusterSize() const {
    return *ctaGroup * (*cluster)[0] * (*cluster)[1] * *splitK;
  }

  /// The most CTAs that a launch has, or 0 for as many as the GPU holds. Under
  /// stream K each needs scratch memory, so there is always a limit.
  int64_t getMostCtas() const {
    return *ctas == 0 && *streamK ? target->multiprocessors * *ctasPerSm
                                  : *ctas;
  }

  /// The most shared memory that one CTA may use.
  int64_t getSharedBudget() const {
    return target->getSharedBytesEach(*ctasPerSm);
  }

  /// Turns a pair on the MMA's (M, N) axes into one on the output's, or back.
  template <typename T>
  std::array<T, 2> orient(T first, T second) const {
    return *swap ? std::array{second, first} : std::array{first, second};
  }

  bool operator==(const Schedule &other) const;
};

llvm::hash_code hash_value(const Schedule &schedule); // NOLINT: found by ADL.

/// The on-chip memory that one CTA needs.
struct Footprint {
  /// Shared memory for one stage, its barriers included.
  int64_t stageBytes;
  /// Shared memory that does not depend on the number of stages.
  int64_t fixedBytes;
  /// Tensor memory for one set of accumulators, and for one stage's scales.
  int64_t accumulatorColumns, scaleColumns;
  /// The columns that two sets of accumulators must share in order to fit.
  int64_t overlapColumns;
  /// Registers of each thread that hold accumulators, and the most that can.
  int64_t accumulatorRegisters, spareRegisters;

  int64_t getSharedBytes(int64_t stages) const {
    return stages * stageBytes + fixedBytes;
  }
  int64_t getTmemColumns(int64_t accumulators) const {
    return accumulators * accumulatorColumns + scaleColumns -
           (accumulators - 1) * overlapColumns;
  }
};

/// `products` is the number of right operands: two in a gated matmul.
Footprint getFootprint(const Schedule &schedule, int64_t products);

/// Sets every open field: to what the given ones imply, or else to its default.
/// The given fields must have passed `verifyFields`.
Schedule completeSchedule(Schedule schedule, int64_t products);

/// Checks the given fields against the target's rules and each other.
LogicalResult verifyFields(const Schedule &schedule,
                           function_ref<InFlightDiagnostic()> emitError);

/// Checks that a complete schedule suits the op and fits in on-chip memory.
LogicalResult verifyBudgets(const Schedule &schedule, int64_t products,
                            function_ref<InFlightDiagnostic()> emitError);

} // namespace mlir::nvfp4

#endif // NVFP4_DIALECT_NVFP4_SCHEDULE_H
