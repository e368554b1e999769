//===- Target.h - The GPUs that we compile for ------------------*- C++ -*-===//

#ifndef NVFP4_DIALECT_NVFP4_TARGET_H
#define NVFP4_DIALECT_NVFP4_TARGET_H

#include "mlir/IR/Diagnostics.h"

namespace mlir::nvfp4 {

constexpr int64_t kWarpSize = 32;
/// Tensor memory has this many lanes, and so one CTA accumulates this many
/// rows.
constexpr int64_t kTmemLanes = 128;
/// A scale atom fills this many columns of tensor memory.
constexpr int64_t kAtomColumns = 4;
/// Operands are staged in slabs of this many values along K: one 128-byte
/// swizzle row.
constexpr int64_t kSlabDepth = 256, kSlabBytes = 128;
/// Swizzled operands must start where the pattern does.
constexpr int64_t kSwizzleAlignment = 1024;
constexpr int64_t kTensorMapAlignment = 64;
/// A matrix descriptor counts shared memory in units of this many bytes.
constexpr int64_t kDescriptorUnit = 16;
constexpr int64_t kBarrierBytes = 8;

/// Under wgmma, two warpgroups multiply this many rows at once, and decode
/// their operands in groups of this many values along K.
constexpr int64_t kWgmmaThreads = 256, kTileRowUnit = 128, kGroupDepth = 128;
/// A kernel that widens its own left operand does so in this many warps, and
/// this many stages ahead.
constexpr int64_t kWidenWarps = 4, kWidenedSlots = 2;

/// Stream K launches at most this many clusters for each tile.
constexpr int64_t kMostStreamParts = 8;

enum class TensorCore {
  /// Multiplies NVFP4 from shared memory into tensor memory.
  Tcgen05,
  /// Multiplies 16-bit values into registers.
  Wgmma
};

/// What the cost model knows of a GPU's speed. Times are in SM clock cycles.
struct TargetSpeeds {
  double cyclesPerMicrosecond;
  /// Bytes a cycle that the whole GPU reads from memory, and from L2.
  double memoryBytesPerCycle, l2BytesPerCycle;
  /// Bytes a cycle that one SM takes in, and that it stores.
  double loadBytesPerCycle, storeBytesPerCycle;
  /// A cluster lies within one of this many groups of SMs (GPCs).
  int64_t multiprocessorGroups;
  /// From issuing a TMA load of data in memory to seeing it complete.
  double loadLatency;
  /// An MMA takes this long for each column of N, unless its operands take
  /// longer to leave shared memory.
  double mmaCyclesPerColumn, sharedBytesPerCycle;
  /// To copy one atom of scales to tensor memory, during which no MMA runs.
  double scaleCopyCycles;
  /// From issuing the last MMA to seeing its result.
  double mmaLatency;
  /// To read, convert and store one column of one accumulator.
  double epilogueCyclesPerColumn;
  /// From one kernel's end to the first instruction of the next.
  double launchLatency, dependentLaunchLatency;
  /// To initialize barriers, and for a cluster to meet once.
  double setupLatency, clusterLatency;
  /// Under wgmma: to decode one MMA's depth of `kTileRowUnit` rows, and to
  /// start a stage after the one before, or while that still runs.
  double decodeCycles, stageCycles, overlappedStageCycles;
  /// What an MMA adds to that for each column of N, as both need the registers.
  double decodeCyclesPerColumn;
  /// What a kernel that widens the left operand adds, and its rate.
  double widenLatency, widenValuesPerCycle;
  /// What widening in the kernel adds to a stage, and for each value of it.
  double widenStageCycles, widenCyclesPerValue;
  /// What the warps that widen need for a value, which no stage can outrun.
  double widenerCyclesPerValue;
  /// Under stream K: what it adds to hand partial sums over and to take them
  /// over, and the rate at which they are stored and loaded.
  double handOverLatency, takeOverLatency, partialBytesPerCycle;
  /// What each group adds to the search for a cluster's share.
  double searchCyclesPerGroup;
  /// An operand of up to this many bytes stays in L2 for a whole kernel.
  double cachedBytes;
  /// Beyond this many bytes of weights in flight to each SM, memory serves them
  /// less evenly and no faster. 0 if no such limit is known.
  int64_t usefulBytesInFlight;
  /// The stages of weights worth bringing into L2 while the previous kernel
  /// ends.
  int64_t prefetchedStages;
  /// How long a kernel that widens its own operand leaves memory to its first
  /// stage alone.
  int64_t headStartCycles;
};

/// One GPU architecture.
struct Target {
  /// The name that users write, which is also the NVVM chip.
  StringRef name;
  StringRef ptxFeature;
  /// False where MLIR's list of chips for an NVVM op lags the hardware.
  bool isKnownToVerifier;
  TensorCore tensorCore;
  /// Whether one instruction rounds floats to e2m1.
  bool convertsToE2m1;
  /// Whether one instruction can add or multiply two pairs of `f32`.
  bool pairsFloats;
  int64_t multiprocessors;
  /// What one CTA may use.
  int64_t sharedMemoryBytes, tmemColumns;
  int64_t maxClusterSize;
  /// The widest store that one thread makes to global memory.
  int64_t storeBytes;
  /// The extents that a tile may have, and the K extent of one MMA.
  ArrayRef<int64_t> tileRows, tileColumns, tileDepths;
  int64_t mmaDepth;
  /// How many neighbouring tiles may share a load.
  ArrayRef<int64_t> clusterExtents;
  /// The fields of a schedule that mean nothing here.
  ArrayRef<StringLiteral> absentFields;
  TargetSpeeds speeds;

  /// Whether accumulators live in tensor memory, and not in registers.
  bool hasTensorMemory() const { return tmemColumns > 0; }
  /// Whether operands must be 16 bits wide by the time they are multiplied.
  bool needsWidening() const { return tensorCore == TensorCore::Wgmma; }
  bool hasField(StringRef key) const {
    return !llvm::is_contained(absentFields, key);
  }
  /// The most shared memory that each of `ctas` on one SM may use, or one CTA
  /// that takes the `shares` of several.
  int64_t getSharedBytesEach(int64_t ctas, int64_t shares = 1) const {
    // The system keeps this much more for each.
    constexpr int64_t reserved = 1024;
    return (sharedMemoryBytes + reserved) * shares / ctas - reserved;
  }
};

/// Every target. The first is the default.
ArrayRef<Target> getTargets();

/// Returns the target called `name`, or reports that there is none.
const Target *lookupTarget(StringRef name,
                           function_ref<InFlightDiagnostic()> emitError);

} // namespace mlir::nvfp4

#endif // NVFP4_DIALECT_NVFP4_TARGET_H
