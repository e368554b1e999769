//===- DynamicRows.cpp - A few schedules that cover a dynamic M -----------===//
//
// The best schedule changes with every few rows, but each is a kernel to
// compile. So M is cut into short ranges, and selection looks for the few
// schedules that together serve all of them best. One may serve ranges that lie
// far apart, wherever its tiles happen to fill the GPU.
//
//===----------------------------------------------------------------------===//

#include "nvfp4/Schedule/Selection.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

static constexpr size_t kMostVariants = 4;

/// Where the ranges end, but for the last. Each is modelled at its end.
static constexpr int64_t kRangeEnds[] = {
    16,  32,  48,  64,  96,  128,  160,  192,  256,  320, 384,
    448, 512, 640, 768, 896, 1024, 1280, 1536, 1792, 2048};
/// An expert's rows are a guess, which short ranges would not make better.
static constexpr int64_t kRaggedRangeEnds[kMostVariants - 1] = {2, 16, 96};
/// The schedules on offer are those that suit one of these, or a large M.
static constexpr int64_t kProbes[] = {16, 64, 128, 256, 512};

/// Returns true if the op can, and should, pick a kernel by its M at launch.
static bool needsVariants(MatmulOpInterface op) {
  SmallVector<Problem, 1> problems = op.getProblems();
  ScheduleAttr schedule = op.getScheduleAttr();
  return problems.size() == 1 && op->getNumResults() == 0 &&
         ShapedType::isDynamic(problems.front().getSizes().m) &&
         !(schedule && schedule.getValue().tile.isGiven());
}

static SmallVector<RowRange> cutRows(ArrayRef<int64_t> ends) {
  SmallVector<RowRange> ranges;
  int64_t after = 0;
  for (int64_t last : ends)
    ranges.push_back({std::exchange(after, last), last});
  ranges.push_back({after, std::nullopt});
  return ranges;
}

/// Gives `rows`, which follow all that `variants` have, to `schedule`.
static void assign(SmallVectorImpl<Variant> &variants, RowRange rows,
                   const KernelSchedule &schedule) {
  Variant *variant = llvm::find_if(variants, [&](const Variant &other) {
    return other.schedule == schedule;
  });
  if (variant == variants.end())
    variants.push_back({schedule, {rows}});
  else if (variant->rows.back().last == rows.after)
    variant->rows.back().last = rows.last;
  else
    variant->rows.push_back(rows);
}

namespace {
/// Minimizes a geometric mean of the time over M. Every doubling of M counts
/// the same, and a power of two as much again, since servers pad batches to
/// those.
class Coverer {
public:
  Coverer(MatmulOpInterface op, const Target &target)
      : op(op), target(target), ranges(cutRows(kRangeEnds)) {
    for (RowRange range : ranges)
      workloads.push_back(getWorkload(op, range.last));
  }

  FailureOr<SmallVector<Variant, 1>> run() {
    if (failed(addOptions(std::nullopt)))
      return failure();
    for (int64_t rows : kProbes)
      if (failed(addOptions(rows)))
        return failure();
    reserveFewestRows();
    Choice chosen = choose();
    SmallVector<Variant, 1> variants;
    for (auto [number, range] : llvm::enumerate(ranges))
      assign(variants, range, findBest(chosen, number)->schedule);
    return variants;
  }

private:
  struct Option {
    KernelSchedule schedule;
    /// For each range, the logarithm of the time, times the range's weight.
    SmallVector<double> costs;
  };
  using Choice = SmallVector<const Option *>;
  /// More than any other cost, but finite, so that the search can lower it.
  static constexpr double kUnfit = 1e4;

  LogicalResult addOptions(std::optional<int64_t> rows) {
    auto candidates = rankSchedules(op, target, getWorkload(op, rows));
    if (failed(candidates))
      return failure();
    constexpr double close = 1.25;
    double limit = close * candidates->front().estimate.microseconds;
    for (const Candidate &candidate : *candidates) {
      auto isSame = [&](const Option &option) {
        return option.schedule == candidate.schedule;
      };
      if (candidate.estimate.microseconds > limit ||
          llvm::any_of(options, isSame))
        continue;
      Option &option = options.emplace_back(Option{candidate.schedule, {}});
      for (auto [range, workload] : llvm::zip_equal(ranges, workloads))
        option.costs.push_back(getCost(option.schedule, range, workload));
      // Only a schedule for a large M has an order of tiles that suits any.
      if (rows)
        option.costs.back() = kUnfit;
    }
    return success();
  }

  /// Leaves the first range to the option that suits it best. A wider tile
  /// costs more there than the model sees, above all with a single row.
  void reserveFewestRows() {
    double least = HUGE_VAL;
    for (const Option &option : options)
      least = std::min(least, option.costs.front());
    for (Option &option : options)
      if (option.costs.front() > least)
        option.costs.front() = kUnfit;
  }

  static double getCost(const KernelSchedule &schedule, RowRange range,
                        const Workload &workload) {
    constexpr int64_t mostRows = 8192;
    int64_t last = range.last.value_or(mostRows);
    double weight = std::log2(1.0 * last / std::max<int64_t>(range.after, 1)) +
                    llvm::isPowerOf2_64(last);
    Estimate modelled = estimate(schedule, workload);
    constexpr double penalty = 2;
    return weight *
           std::log(modelled.microseconds *
                    (sharesSmsInVain(schedule, modelled) ? penalty : 1));
  }

  static const Option *findBest(const Choice &choice, size_t range) {
    return *llvm::min_element(choice, [&](const Option *a, const Option *b) {
      return a->costs[range] < b->costs[range];
    });
  }

  double getCost(const Choice &choice) const {
    double sum = 0;
    for (size_t range : llvm::seq(ranges.size()))
      sum += findBest(choice, range)->costs[range];
    return sum;
  }

  /// Adds one option at a time, while it saves 5% over a doubling of M.
  Choice choose() const {
    constexpr double leastGain = 0.05;
    Choice chosen;
    for (double cost = HUGE_VAL; chosen.size() < kMostVariants;) {
      Choice more = chosen;
      more.push_back(&options.front());
      double lower = improve(more);
      if (lower > cost - leastGain)
        break;
      chosen = more;
      cost = lower;
    }
    return chosen;
  }

  /// Exchanges options, the last first, until none helps. Returns the cost.
  double improve(Choice &choice) const {
    constexpr double roundingError = 1e-6;
    double cost = getCost(choice);
    for (double before = HUGE_VAL; cost < before;) {
      before = cost;
      for (const Option *&slot : llvm::reverse(choice)) {
        for (const Option &option : options) {
          const Option *old = std::exchange(slot, &option);
          if (double now = getCost(choice); now < cost - roundingError)
            cost = now;
          else
            slot = old;
        }
      }
    }
    return cost;
  }

  MatmulOpInterface op;
  const Target &target;
  SmallVector<RowRange> ranges;
  SmallVector<Workload, 0> workloads;
  SmallVector<Option, 0> options;
};
} // namespace

FailureOr<SmallVector<Variant, 1>> nvfp4::selectVariants(MatmulOpInterface op,
                                                         const Target &target) {
  ArrayRef<int64_t> ends;
  if (needsVariants(op)) {
    if (!op.getProblems().front().isRagged())
      return Coverer(op, target).run();
    ends = kRaggedRangeEnds;
  }
  SmallVector<Variant, 1> variants;
  for (RowRange range : cutRows(ends)) {
    auto candidates = rankSchedules(op, target, getWorkload(op, range.last));
    if (failed(candidates))
      return failure();
    assign(variants, range, candidates->front().schedule);
  }
  return variants;
}
