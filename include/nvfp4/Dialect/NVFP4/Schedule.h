//===- Schedule.h - How a matmul is mapped to a GPU -------------*- C++ -*-===//

#ifndef NVFP4_DIALECT_NVFP4_SCHEDULE_H
#define NVFP4_DIALECT_NVFP4_SCHEDULE_H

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
    return given == other.given && (!given || value == other.value);
  }

private:
  T value;
  bool given = false;
};

/// The contents of `#nvfp4.schedule`, whose documentation explains each field.
struct Schedule {
  explicit Schedule(StringAttr targetName) : targetName(targetName) {}

  StringAttr targetName;
  ScheduleField<std::array<int64_t, 3>> tile{{128, 128, 256}};
  ScheduleField<int64_t> stages{1};
  ScheduleField<int64_t> ctaGroup{1};
  ScheduleField<std::array<int64_t, 2>> cluster{{1, 1}};
  ScheduleField<int64_t> splitK{1};
  ScheduleField<bool> streamK{false};
  ScheduleField<bool> swap{false};
  ScheduleField<int64_t> accumulators{1};
  ScheduleField<int64_t> tmemColumns{0};
  ScheduleField<int64_t> mmaK{0};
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

  /// The number of CTAs in a cluster.
  int64_t getClusterSize() const {
    return *ctaGroup * (*cluster)[0] * (*cluster)[1] * *splitK;
  }

  /// Turns a pair on the MMA's (M, N) axes into one on the output's, or back.
  template <typename T>
  std::array<T, 2> orient(T first, T second) const {
    return *swap ? std::array{second, first} : std::array{first, second};
  }

  bool operator==(const Schedule &other) const;
};

llvm::hash_code hash_value(const Schedule &schedule); // NOLINT: found by ADL.

using EmitError = function_ref<InFlightDiagnostic()>;

/// Checks that the field of a schedule that `what` names is `allowed`.
LogicalResult verifyOneOf(StringRef what, int64_t value,
                          ArrayRef<int64_t> allowed, EmitError emitError);

} // namespace mlir::nvfp4

#endif // NVFP4_DIALECT_NVFP4_SCHEDULE_H
