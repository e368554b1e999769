//===- CostModel.cpp - How long a schedule might take ---------------------===//
//
// The main loops take as long as the scarcest resource allows: the busiest SM's
// pipeline, L2 or memory. Around them stand the costs that nothing hides, which
// dominate small problems.
//
//===----------------------------------------------------------------------===//

#include "nvfp4/Transforms/CostModel.h"
#include "nvfp4/Dialect/NVFP4/Format.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::nvfp4;
using llvm::divideCeilSigned;

/// Four bits for a value, and a byte for every 16.
static constexpr double kBytesPerValue = 0.5 + 1.0 / kValuesPerScale;
/// Resources never overlap perfectly. This much of each lesser one shows.
static constexpr double kInterference = 0.1;

Workload nvfp4::getWorkload(MatmulOpInterface op, std::optional<int64_t> rows) {
  constexpr int64_t typicalSize = 4096, typicalGroupRows = 128;
  Workload workload;
  workload.products = op.getNumProducts();
  auto guess = [&](int64_t &size, int64_t typical) {
    if (ShapedType::isStatic(size))
      return;
    size = typical;
    workload.isExact = false;
  };
  for (const Problem &problem : op.getProblems()) {
    ProblemSizes &sizes = workload.problems.emplace_back(problem.getSizes());
    guess(sizes.batch, 1);
    guess(sizes.m,
          rows.value_or(problem.group ? typicalGroupRows : typicalSize));
    guess(sizes.n, typicalSize);
    guess(sizes.k, typicalSize);
    workload.outputBytes =
        getElementTypeOrSelf(problem.out).getIntOrFloatBitWidth() / 8;
  }
  return workload;
}

std::array<int64_t, 2> nvfp4::countTiles(const Schedule &s,
                                         const ProblemSizes &sizes) {
  auto [rows, columns] =
      s.orient(s.getTileM() * (*s.cluster)[0], s.getTileN() * (*s.cluster)[1]);
  return {divideCeilSigned(sizes.m, rows), divideCeilSigned(sizes.n, columns)};
}

namespace {
/// Cycles, and what they are spent on.
using Cost = std::pair<double, StringRef>;

/// The tiles that one cluster is dealt, and the K tiles in them.
struct Share {
  double tiles = 0, stages = 0;
};

class Model {
public:
  Model(const Schedule &schedule, const Workload &workload)
      : s(schedule), speeds(schedule.target->speeds), workload(workload) {}

  Estimate run() {
    SmallVector<Share> shares = dealTiles();
    Share busiest = *llvm::max_element(
        shares, [](Share a, Share b) { return a.stages < b.stages; });
    double epilogue = getEpilogueCycles();
    double hiddenEpilogues = std::max(busiest.tiles - 1, 0.0) * epilogue;
    double stalls = *s.accumulators == 1 ? hiddenEpilogues : 0;

    Cost resources[] = {
        {busiest.stages * getMmaCycles() + stalls, "the tensor core"},
        {busiest.stages * getLoadCycles(), "one SM's loads"},
        {hiddenEpilogues, "the epilogue"},
        {getLoadedBytes() / speeds.l2BytesPerCycle, "L2 bandwidth"},
        {getMemoryBytes() / speeds.memoryBytesPerCycle, "memory bandwidth"}};
    Cost scarcest = *llvm::max_element(resources);
    Cost fixed = {getFixedCycles() + epilogue, "fixed costs"};
    double cycles = fixed.first + (1 - kInterference) * scarcest.first;
    for (Cost cost : resources)
      cycles += kInterference * cost.first;

    Estimate result;
    result.microseconds = cycles / speeds.cyclesPerMicrosecond;
    result.bound = std::max(scarcest, fixed).second;
    result.ctas = s.getClusterSize() *
                  llvm::count_if(shares, [](Share x) { return x.tiles > 0; });
    result.waves = std::min<double>(
        llvm::max_element(shares,
                          [](Share a, Share b) { return a.tiles < b.tiles; })
            ->tiles,
        INT32_MAX);
    result.mmaCycles = busiest.stages * getMmaCycles();
    result.loadedBytes = getLoadedBytes();
    return result;
  }

private:
  SmallVector<Share> dealTiles() const {
    int64_t ctas = s.getClusterSize() > 2 ? speeds.clusteredMultiprocessors
                                          : s.target->multiprocessors;
    if (*s.ctas)
      ctas = std::min(ctas, *s.ctas);
    int64_t clusters = ctas / s.getClusterSize(), next = 0;
    SmallVector<Share> shares(clusters);
    for (const ProblemSizes &sizes : workload.problems) {
      auto [rows, columns] = countTiles(s, sizes);
      double tiles = 1.0 * sizes.batch * rows * columns;
      double stages = divideCeilSigned(sizes.k, s.getTileK() * *s.splitK);
      double rounds = std::floor(tiles / clusters);
      auto rest = static_cast<int64_t>(std::fmod(tiles, clusters));
      for (int64_t place : llvm::seq(rounds ? clusters : rest)) {
        Share &share = shares[(next + place) % clusters];
        share.tiles += rounds + (place < rest);
        share.stages += (rounds + (place < rest)) * stages;
      }
      next = (next + rest) % clusters;
    }
    return shares;
  }

  /// To multiply one stage.
  double getMmaCycles() const {
    double floor =
        *s.ctaGroup == 2 ? speeds.pairMmaIssueFloor : speeds.mmaIssueFloor;
    return std::max(floor, s.getTileN() * speeds.mmaCyclesPerColumn) *
           workload.products * s.getTileK() / *s.mmaK;
  }

  /// To fill one stage: an SM's port limits that, and so do the stages that can
  /// be in flight while one is multiplied.
  double getLoadCycles() const {
    double bytes = getFootprint(s, workload.products).stageBytes;
    double roundTrip = speeds.loadLatency + getMmaCycles() + speeds.mmaLatency;
    return std::max(bytes / speeds.loadBytesPerCycle, roundTrip / *s.stages);
  }

  /// To drain one tile. Columns past the output's edge are skipped.
  double getEpilogueCycles() const {
    int64_t live = 0;
    for (const ProblemSizes &sizes : workload.problems)
      live = std::max(live, s.orient(sizes.m, sizes.n)[1]);
    live = std::min<int64_t>(llvm::alignTo(live, *s.epilogueColumns),
                             s.getTileN());
    double stored = std::min(live, s.getTileN() / *s.splitK);
    double cycles =
        stored *
        std::max(workload.products * speeds.epilogueCyclesPerColumn,
                 kTmemLanes * workload.outputBytes / speeds.storeBytesPerCycle);
    if (*s.splitK == 1)
      return cycles;
    double moved = stored * (*s.splitK - 1) * workload.products;
    return cycles + 2 * speeds.clusterLatency +
           moved * kTmemLanes * sizeof(float) / speeds.storeBytesPerCycle;
  }

  double getFixedCycles() const {
    double setup = speeds.setupLatency +
                   (s.getClusterSize() > 1 ? speeds.clusterLatency : 0);
    if (!*s.prefetch)
      setup += speeds.loadLatency;
    if (!*s.lateAlloc)
      setup += speeds.setupLatency;
    // A dependent launch hides the launch itself. Its CTAs still start only as
    // the previous kernel's leave their shared memory.
    double launch = *s.dependentLaunch ? speeds.dependentLaunchLatency
                                       : speeds.launchLatency;
    double teardown = *s.ctaGroup == 2 ? speeds.clusterLatency : 0;
    return launch + setup + speeds.loadLatency + speeds.mmaLatency + teardown;
  }

  /// Each operand is read once for every cluster's tile along the other axis.
  double getLoadedBytes() const {
    double values = 0;
    for (const ProblemSizes &sizes : workload.problems) {
      auto [rows, columns] = countTiles(s, sizes);
      values +=
          1.0 * sizes.batch * sizes.k *
          (1.0 * sizes.m * columns + 1.0 * sizes.n * rows * workload.products);
    }
    return values * kBytesPerValue;
  }

  /// Rasterization is taken to keep every later read in L2.
  double getMemoryBytes() const {
    double bytes = 0;
    for (const ProblemSizes &sizes : workload.problems)
      if (sizes.m && sizes.n)
        bytes += 1.0 * sizes.batch * sizes.k * kBytesPerValue *
                 (sizes.m + sizes.n * workload.products);
    return bytes;
  }

  const Schedule &s;
  const TargetSpeeds &speeds;
  const Workload &workload;
};
} // namespace

Estimate nvfp4::estimate(const Schedule &schedule, const Workload &workload) {
  return Model(schedule, workload).run();
}
