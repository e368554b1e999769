//===- Explain.cpp - Why a schedule was chosen ----------------------------===//

#include "nvfp4/Transforms/Selection.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::nvfp4;
using llvm::formatv;

static constexpr size_t kRunnersUp = 4;

static void printBudgets(const Schedule &s, int64_t products, raw_ostream &os) {
  Footprint footprint = getFootprint(s, products);
  os << formatv("  shared memory: {0} of {1} bytes ({2} stages x {3}, {4} "
                "other)\n",
                footprint.getSharedBytes(*s.stages),
                s.target->sharedMemoryBytes, *s.stages, footprint.stageBytes,
                footprint.fixedBytes);
  if (footprint.accumulatorRegisters) {
    os << formatv("  registers: {0} a thread for accumulators\n",
                  footprint.accumulatorRegisters);
    return;
  }
  os << formatv("  TMEM: {0} of {1} columns ({2} accumulators x {3}, {4} of "
                "scales",
                footprint.getTmemColumns(*s.accumulators),
                s.target->tmemColumns, *s.accumulators,
                footprint.accumulatorColumns, footprint.scaleColumns);
  if (*s.accumulators > 1 && footprint.overlapColumns)
    os << ", " << footprint.overlapColumns << " overlapped";
  os << ")\n";
}

static void printRunnerUp(const Candidate &candidate, raw_ostream &os) {
  const Schedule &s = candidate.schedule;
  std::string division = *s.streamK ? "stream_k = true"
                                    : formatv("split_k = {0}", *s.splitK).str();
  os << formatv("    {0,8:f2} us  tile = [{1}], cluster = [{2}], {3}, "
                "swap = {4}, stages = {5}; bound by {6}\n",
                candidate.estimate.microseconds, llvm::iterator_range(*s.tile),
                llvm::iterator_range(*s.cluster), division, *s.swap, *s.stages,
                candidate.estimate.bound);
}

static void printRows(ArrayRef<RowRange> ranges, StringRef unit,
                      raw_ostream &os) {
  os << ", for M ";
  llvm::interleaveComma(ranges, os, [&](RowRange range) {
    if (range.after)
      os << "over " << range.after << unit << (range.last ? " " : "");
    if (range.last)
      os << "up to " << *range.last << unit;
  });
}

static void printChoice(const Schedule &schedule, const Workload &workload,
                        MLIRContext *context, raw_ostream &os) {
  Estimate estimate = nvfp4::estimate(schedule, workload);
  if (workload.isRagged) {
    os << "  experts taken as: ";
    llvm::interleaveComma(workload.problems, os,
                          [&](const ProblemSizes &sizes) {
                            os << formatv("{0} of {1}x{2}x{3}", sizes.batch,
                                          sizes.m, sizes.n, sizes.k);
                          });
    os << "\n";
  } else if (!workload.isExact) {
    const ProblemSizes &sizes = workload.problems.front();
    os << formatv("  dynamic sizes taken as: M = {0}, N = {1}, K = {2}\n",
                  sizes.m, sizes.n, sizes.k);
  }
  os << "  schedule: " << ScheduleAttr::get(context, schedule) << "\n";
  printBudgets(schedule, workload.products, os);
  os << formatv("  work: {0} CTAs, {1} waves, {2:f0} MMA cycles on the busiest "
                "SM, {3:f0} bytes loaded\n",
                estimate.ctas, estimate.waves, estimate.mmaCycles,
                estimate.loadedBytes);
  os << formatv("  modelled time: {0:f2} us, bound by {1}\n",
                estimate.microseconds, estimate.bound);
}

/// Describes a version at the end of its first range.
static LogicalResult printVersion(MatmulOpInterface op, const Version &version,
                                  raw_ostream &os) {
  Workload workload = getWorkload(op, version.rows.front().last);
  os << op->getName();
  if (auto at = op.getLoc()->findInstanceOf<FileLineColLoc>())
    os << " at " << at.getFilename().getValue() << ":" << at.getLine();
  if (version.rows.front().after || version.rows.front().last)
    printRows(version.rows, workload.isRagged ? " E" : "", os);
  os << "\n";
  printChoice(version.schedule, workload, op.getContext(), os);

  auto others = rankSchedules(op, *version.schedule.target, workload);
  if (failed(others))
    return failure();
  llvm::erase_if(*others, [&](const Candidate &other) {
    return other.schedule == version.schedule;
  });
  if (!others->empty())
    os << "  runners-up (modelled):\n";
  for (const Candidate &other : ArrayRef(*others).take_front(kRunnersUp))
    printRunnerUp(other, os);
  return success();
}

LogicalResult nvfp4::explainSchedules(ModuleOp module, StringRef targetName,
                                      raw_ostream &os) {
  const Target *target = selectTarget(module, targetName);
  if (!target)
    return failure();
  WalkResult result = module.walk([&](MatmulOpInterface op) -> WalkResult {
    FailureOr<SmallVector<Version, 1>> versions = selectVersions(op, *target);
    if (failed(versions))
      return failure();
    for (const Version &version : *versions)
      if (failed(printVersion(op, version, os)))
        return failure();
    return success();
  });
  return failure(result.wasInterrupted());
}
