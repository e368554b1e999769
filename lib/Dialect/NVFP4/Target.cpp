//===- Target.cpp - The GPUs that we compile for --------------------------===//

#include "nvfp4/Dialect/NVFP4/Target.h"

using namespace mlir;
using namespace mlir::nvfp4;

/// No figure here was measured by this project. "Published" ones are from
/// SemiAnalysisAI/microbench-blackwell, taken on a B200.
static constexpr TargetSpeeds getBlackwellSpeeds() {
  TargetSpeeds speeds{};
  // Assumed: a sustained clock between the base and boost clocks.
  speeds.cyclesPerMicrosecond = 1750;
  // Published: TMA reads 7.2 TB/s with enough bytes in flight.
  speeds.memoryBytesPerCycle = 7.2e6 / speeds.cyclesPerMicrosecond;
  // Assumed: L2 is twice as fast as memory, behind a 64-byte port per SM that
  // takes stores at half that rate.
  speeds.l2BytesPerCycle = 2 * speeds.memoryBytesPerCycle;
  speeds.loadBytesPerCycle = 64;
  speeds.storeBytesPerCycle = 32;
  // Assumed: each of eight GPCs has at least 16 SMs.
  speeds.clusteredMultiprocessors = 128;
  // Published: 900 to 1400 cycles.
  speeds.loadLatency = 1400;
  // Published: 48, 64 and 128 cycles at N = 64, 128 and 256; 43.5 for a pair at
  // N = 64; a latency of up to 300.
  speeds.mmaIssueFloor = 48;
  speeds.pairMmaIssueFloor = 43.5;
  speeds.mmaCyclesPerColumn = 0.5;
  speeds.mmaLatency = 300;
  // Assumed.
  speeds.epilogueCyclesPerColumn = 6;
  speeds.launchLatency = 3500;
  speeds.dependentLaunchLatency = 1000;
  speeds.setupLatency = 500;
  speeds.clusterLatency = 250;
  return speeds;
}

static constexpr int64_t kBlackwellTileColumns[] = {64, 128, 192, 256};
static constexpr int64_t kBlackwellTileDepths[] = {256, 512};
static constexpr int64_t kBlackwellClusterExtents[] = {1, 2, 4};

static constexpr Target getBlackwell(StringRef name, bool isKnownToVerifier) {
  return {name,
          /*ptxFeature=*/"+ptx88",
          isKnownToVerifier,
          TensorCore::Tcgen05,
          /*multiprocessors=*/148,
          /*sharedMemoryBytes=*/232448,
          /*tmemColumns=*/512,
          /*maxClusterSize=*/8,
          /*storeBytes=*/32,
          kBlackwellTileColumns,
          kBlackwellTileDepths,
          /*mmaDepth=*/64,
          kBlackwellClusterExtents,
          /*absentFields=*/{},
          getBlackwellSpeeds()};
}

static constexpr TargetSpeeds getHopperSpeeds() {
  TargetSpeeds speeds = getBlackwellSpeeds();
  return speeds;
}

static constexpr int64_t kHopperTileColumns[] = {8,  16,  32,  48, 64,
                                                 96, 128, 192, 256};
static constexpr int64_t kHopperTileDepths[] = {128, 256, 512};
static constexpr int64_t kHopperClusterExtents[] = {1, 2};
static constexpr StringLiteral kTcgen05Fields[] = {
    "cta_group",         "accumulators",     "tmem_columns", "reuse_lhs",
    "interleave_scales", "epilogue_columns", "late_alloc"};

static constexpr Target getHopper() {
  return {"sm_90a",
          /*ptxFeature=*/"+ptx84",
          /*isKnownToVerifier=*/true,
          TensorCore::Wgmma,
          /*multiprocessors=*/132,
          /*sharedMemoryBytes=*/232448,
          /*tmemColumns=*/0,
          /*maxClusterSize=*/8,
          /*storeBytes=*/16,
          kHopperTileColumns,
          kHopperTileDepths,
          /*mmaDepth=*/16,
          kHopperClusterExtents,
          /*absentFields=*/kTcgen05Fields,
          getHopperSpeeds()};
}

ArrayRef<Target> nvfp4::getTargets() {
  static constexpr Target targets[] = {
      getBlackwell("sm_100a", /*isKnownToVerifier=*/true),
      getBlackwell("sm_103a", /*isKnownToVerifier=*/false), getHopper()};
  return targets;
}

const Target *
nvfp4::lookupTarget(StringRef name,
                    function_ref<InFlightDiagnostic()> emitError) {
  for (const Target &target : getTargets())
    if (target.name == name)
      return &target;
  InFlightDiagnostic error = emitError();
  error << "unknown target '" << name << "'; the targets are ";
  llvm::interleaveComma(getTargets(), error,
                        [&](const Target &target) { error << target.name; });
  return nullptr;
}
