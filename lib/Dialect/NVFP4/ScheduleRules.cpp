//===- ScheduleRules.cpp - Which schedules are well formed ----------------===//

#include "nvfp4/Dialect/NVFP4/Schedule.h"

using namespace mlir;
using namespace mlir::nvfp4;

using EmitError = function_ref<InFlightDiagnostic()>;

static LogicalResult verifyOneOf(StringRef what, int64_t value,
                                 ArrayRef<int64_t> allowed,
                                 EmitError emitError) {
  if (llvm::is_contained(allowed, value))
    return success();
  InFlightDiagnostic error = emitError() << "expected " << what << " to be ";
  if (allowed.size() > 1)
    error << allowed.drop_back() << " or ";
  return error << allowed.back() << ", but got " << value;
}

static LogicalResult verifyOneOf(StringRef what,
                                 const ScheduleField<int64_t> &field,
                                 ArrayRef<int64_t> allowed,
                                 EmitError emitError) {
  return field.isGiven() ? verifyOneOf(what, *field, allowed, emitError)
                         : success();
}

static LogicalResult verifyRange(StringRef what,
                                 const ScheduleField<int64_t> &field,
                                 int64_t low, int64_t high,
                                 EmitError emitError) {
  if (!field.isGiven() || (low <= *field && *field <= high))
    return success();
  return emitError() << "expected " << what << " to be from " << low << " to "
                     << high << ", but got " << *field;
}

/// Checks each field on its own.
static LogicalResult verifyValues(const Schedule &s, EmitError emitError) {
  auto oneOf = [&](StringRef what, const auto &value,
                   ArrayRef<int64_t> allowed) {
    return succeeded(verifyOneOf(what, value, allowed, emitError));
  };
  auto inRange = [&](StringRef what, const auto &field, int64_t low,
                     int64_t high) {
    return succeeded(verifyRange(what, field, low, high, emitError));
  };
  return success(
      oneOf("mma_k, the depth of one MMA,", s.mmaK, {s.target->mmaDepth}) &&
      oneOf("the tile's M", s.getTileM(), s.target->tileRows) &&
      oneOf("the tile's N", s.getTileN(), s.target->tileColumns) &&
      oneOf("the tile's K", s.getTileK(), s.target->tileDepths) &&
      inRange("stages", s.stages, 1, 64) &&
      oneOf("cta_group", s.ctaGroup, {1, 2}) &&
      oneOf("the cluster's M", (*s.cluster)[0], s.target->clusterExtents) &&
      oneOf("the cluster's N", (*s.cluster)[1], s.target->clusterExtents) &&
      oneOf("split_k", s.splitK, {1, 2, 4, 8}) &&
      oneOf("accumulators", s.accumulators, {1, 2}) &&
      oneOf("tmem_columns", s.tmemColumns, {32, 64, 128, 256, 512}) &&
      oneOf("epilogue_columns", s.epilogueColumns, {8, 16, 32, 64}) &&
      inRange("column_step", s.columnStep, 0, 256) &&
      oneOf("ctas_per_sm", s.ctasPerSm, {1, 2}) &&
      inRange("raster_band", s.rasterBand, 0, 1024) &&
      inRange("ctas", s.ctas, 0, 65536));
}

static LogicalResult verifyTargetHasFields(const Schedule &s,
                                           EmitError emitError) {
  StringRef absent;
  Schedule::forEachField([&](StringRef key, auto member) {
    if ((s.*member).isGiven() && !s.target->hasField(key))
      absent = key;
  });
  if (!absent.empty())
    return emitError() << "schedule sets " << absent << ", which "
                       << s.target->name << " does not have";
  if (s.target->needsWidening() && !*s.swap)
    return emitError()
           << "expected swap to be true on " << s.target->name
           << ", but got false; weights are decoded on the MMA's M side";
  return success();
}

static LogicalResult verifyColumnStep(const Schedule &s, EmitError emitError) {
  if (*s.columnStep % 8 == 0)
    return success();
  return emitError() << "expected column_step to be a multiple of 8, but got "
                     << *s.columnStep;
}

static LogicalResult verifyStreamK(const Schedule &s, EmitError emitError) {
  if (*s.streamK && *s.splitK > 1)
    return emitError() << "expected split_k to be 1 with stream_k, but got "
                       << *s.splitK;
  if (*s.streamK && *s.widenInKernel)
    return emitError() << "expected widen_in_kernel to be false with stream_k, "
                          "but got true; the kernel that widens also clears "
                          "its flags";
  return success();
}

static LogicalResult verifyPairing(const Schedule &s, EmitError emitError) {
  if (!s.tile.isGiven() || !s.ctaGroup.isGiven() ||
      s.getTileM() == *s.ctaGroup * kTmemLanes)
    return success();
  return emitError() << "expected the tile's M to be "
                     << *s.ctaGroup * kTmemLanes
                     << " with cta_group = " << *s.ctaGroup << ", but got "
                     << s.getTileM() << "; each CTA multiplies " << kTmemLanes
                     << " rows";
}

static LogicalResult verifyCluster(Schedule s, EmitError emitError) {
  s.ctaGroup = s.getImpliedCtaGroup();
  int64_t size = s.getClusterSize();
  if (size > s.target->maxClusterSize)
    return emitError() << "expected at most " << s.target->maxClusterSize
                       << " CTAs in a cluster, but cta_group x cluster x "
                          "split_k is "
                       << size;
  // A swizzled copy has whole groups of eight rows.
  if (s.getTileN() % (8 * (*s.cluster)[0]))
    return emitError() << "expected the tile's N to be a multiple of "
                       << 8 * (*s.cluster)[0] << " for this cluster, but got "
                       << s.getTileN();
  if (*s.splitK > 1 && s.getTileN() % s.getSentColumns())
    return emitError() << "expected the tile's N to be a multiple of "
                       << s.getSentColumns() << " to split K with an M of "
                       << s.getTileM() << ", but got " << s.getTileN();
  if (*s.ctas % size)
    return emitError() << "expected ctas to be a multiple of the " << size
                       << " CTAs in a cluster, but got " << *s.ctas;
  return success();
}

LogicalResult nvfp4::verifyFields(const Schedule &schedule,
                                  EmitError emitError) {
  return success(succeeded(verifyTargetHasFields(schedule, emitError)) &&
                 succeeded(verifyValues(schedule, emitError)) &&
                 succeeded(verifyColumnStep(schedule, emitError)) &&
                 succeeded(verifyStreamK(schedule, emitError)) &&
                 succeeded(verifyPairing(schedule, emitError)) &&
                 succeeded(verifyCluster(schedule, emitError)));
}
