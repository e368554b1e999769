//===- Versions.cpp - A schedule for each range of a dynamic M ------------===//

#include "nvfp4/Transforms/Selection.h"

using namespace mlir;
using namespace mlir::nvfp4;

/// Returns true if the op can, and should, pick a kernel by its M at launch.
static bool needsVersions(MatmulOpInterface op) {
  SmallVector<Problem, 1> problems = op.getProblems();
  ScheduleAttr schedule = op.getScheduleAttr();
  return problems.size() == 1 && op->getNumResults() == 0 &&
         ShapedType::isDynamic(problems.front().getSizes().m) &&
         !(schedule && schedule.getValue().tile.isGiven());
}

/// The best schedule for some rows may leave half of the SMs idle with half as
/// many. Of the candidates that come close, puts first the best for both.
static void preferForBoth(MutableArrayRef<Candidate> candidates,
                          const Workload &fewer) {
  constexpr double close = 1.15;
  double limit = close * candidates.front().estimate.microseconds;
  SmallVector<double> products;
  for (const Candidate &candidate : candidates)
    if (candidate.estimate.microseconds <= limit)
      products.push_back(candidate.estimate.microseconds *
                         estimate(candidate.schedule, fewer).microseconds);
  Candidate *best =
      candidates.begin() + (llvm::min_element(products) - products.begin());
  std::rotate(candidates.begin(), best, best + 1);
}

/// Drops the version whose rows the next one serves best.
static void dropLeastUseful(SmallVectorImpl<Version> &versions) {
  SmallVector<double> losses;
  for (auto [version, next] : llvm::zip(versions, llvm::drop_begin(versions)))
    losses.push_back(
        estimate(next.candidates.front().schedule, version.workload)
            .microseconds /
        version.candidates.front().estimate.microseconds);
  versions.erase(versions.begin() +
                 (llvm::min_element(losses) - losses.begin()));
}

FailureOr<SmallVector<Version, 1>> nvfp4::selectVersions(MatmulOpInterface op,
                                                         const Target &target) {
  // Each range is tuned for its end and its middle, and the last, which has no
  // end, for a large M.
  SmallVector<std::optional<int64_t>> ranges{std::nullopt};
  if (needsVersions(op) && op.getProblems().front().isRagged())
    ranges = {2, 16, 96, std::nullopt};
  else if (needsVersions(op))
    ranges = {16, 64, 256, 1024, std::nullopt};

  SmallVector<Version, 1> versions;
  for (std::optional<int64_t> maxRows : ranges) {
    Workload workload = getWorkload(op, maxRows);
    // With more rows, stream K gains too little to be worth a version.
    constexpr int64_t mostStreamedRows = 256;
    if (maxRows > mostStreamedRows)
      workload.isBounded = false;
    auto candidates = rankSchedules(op, target, workload);
    if (failed(candidates))
      return failure();
    if (maxRows && !versions.empty() && !workload.isRagged)
      preferForBoth(*candidates, getWorkload(op, *maxRows / 2));
    if (!versions.empty() && versions.back().candidates.front().schedule ==
                                 candidates->front().schedule)
      versions.pop_back();
    versions.push_back({maxRows, workload, std::move(*candidates)});
  }
  // Each is a kernel to compile.
  constexpr size_t mostVersions = 4;
  if (versions.size() > mostVersions)
    dropLeastUseful(versions);
  return versions;
}
