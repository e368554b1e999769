//===- ScheduleRules.cpp - What any target demands of a schedule ----------===//

#include "nvfp4/Dialect/NVFP4/NVFP4.h"

using namespace mlir;
using namespace mlir::nvfp4;

LogicalResult nvfp4::verifyOneOf(StringRef what, int64_t value,
                                 ArrayRef<int64_t> allowed,
                                 EmitError emitError) {
  if (llvm::is_contained(allowed, value))
    return success();
  InFlightDiagnostic error = emitError() << "expected " << what << " to be ";
  if (allowed.size() > 1)
    error << allowed.drop_back() << " or ";
  return error << allowed.back() << ", but got " << value;
}

/// Checks each field on its own.
static LogicalResult verifyValues(const Schedule &s, EmitError emitError) {
  auto oneOf = [&](StringRef what, const auto &field,
                   ArrayRef<int64_t> allowed) {
    return !field.isGiven() ||
           succeeded(verifyOneOf(what, *field, allowed, emitError));
  };
  auto inRange = [&](StringRef what, const auto &field, int64_t low,
                     int64_t high) {
    if (!field.isGiven() || (low <= *field && *field <= high))
      return true;
    emitError() << "expected " << what << " to be from " << low << " to "
                << high << ", but got " << *field;
    return false;
  };
  return success(
      inRange("stages", s.stages, 1, 64) &&
      oneOf("cta_group", s.ctaGroup, {1, 2}) &&
      oneOf("split_k", s.splitK, {1, 2, 4, 8}) &&
      oneOf("accumulators", s.accumulators, {1, 2}) &&
      oneOf("tmem_columns", s.tmemColumns, {32, 64, 128, 256, 512}) &&
      oneOf("epilogue_columns", s.epilogueColumns, {8, 16, 32, 64}) &&
      inRange("column_step", s.columnStep, 0, 256) &&
      oneOf("ctas_per_sm", s.ctasPerSm, {1, 2}) &&
      inRange("raster_band", s.rasterBand, 0, 1024) &&
      inRange("ctas", s.ctas, 0, 65536));
}

LogicalResult ScheduleAttr::verify(EmitError emitError, Schedule s) {
  if (failed(verifyValues(s, emitError)))
    return failure();
  if (*s.columnStep % 8)
    return emitError() << "expected column_step to be a multiple of 8, but got "
                       << *s.columnStep;
  if (*s.streamK && *s.splitK > 1)
    return emitError() << "expected split_k to be 1 with stream_k, but got "
                       << *s.splitK;
  if (*s.streamK && *s.widenInKernel)
    return emitError() << "expected widen_in_kernel to be false with stream_k, "
                          "but got true; the kernel that widens also clears "
                          "its flags";
  return success();
}
