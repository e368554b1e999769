//===- Speeds.h - The constants of the timing model -------------*- C++ -*-===//
//
// They describe a B200, and this project measured none of them. Each is one of:
//
//   Published: in SemiAnalysisAI/microbench-blackwell.
//   Fitted:    to the published times of the baselines in docs/performance.md.
//   Assumed.
//
// Times are in SM clock cycles, and rates in bytes a cycle.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_SIMULATOR_TIMING_SPEEDS_H
#define NVFP4_SIMULATOR_TIMING_SPEEDS_H

namespace nvfp4::sim::speeds {

/// Published: the clock of the microbenchmarks.
constexpr double cyclesPerMicrosecond = 1965;

/// Fitted: from the end of one kernel to the start of the next. It also holds
/// whatever the published timings add to a kernel's own time.
constexpr double launch = 6000;
/// Assumed: the CTAs of a dependent launch start 1.5 us sooner, and the kernel
/// before is complete 1 us sooner.
constexpr double dependentStart = launch - 1.5 * cyclesPerMicrosecond;
constexpr double dependentWait = launch - 1.0 * cyclesPerMicrosecond;

/// Assumed: for each PTX instruction of a warp.
constexpr double instruction = 2;
/// Assumed: until an arrival is seen in the same CTA, and in another.
constexpr double localSignal = 20, remoteSignal = 200;

/// Fitted: 6.3 TB/s. The published peak is 7.2.
constexpr double memoryRate = 6.3e6 / cyclesPerMicrosecond;
/// Published: the most that all SMs together took from L2, and the round trip
/// of a small TMA load from memory.
constexpr double cacheRate = 8600;
constexpr double memoryLatency = 900;
/// Assumed: a hit in L2, and its room when both halves hold every line.
constexpr double cacheLatency = 500;
constexpr double cacheBytes = 63 << 20;
/// Assumed: one SM's ports, and the stores that it buffers before warps stall.
constexpr double inboundRate = 64, outboundRate = 32;
constexpr double storeBufferBytes = 4096;

/// Published: an MMA of 128 rows an SM takes half a cycle for each column,
/// unless its operands take longer to leave shared memory.
constexpr double mmaColumn = 0.5;
constexpr double sharedRate = 128;
/// Published: from the end of that interval until a commit is seen.
constexpr double mmaLatency = 137;
/// Fitted: `tcgen05.cp` keeps the tensor core's queue busy at this rate.
constexpr double tensorCopyRate = 128;
/// Assumed: one warp's `tcgen05.ld` or `tcgen05.st`, and `tcgen05.alloc`.
constexpr double tensorTransferLatency = 30, tensorTransferRate = 64;
constexpr double allocation = 400;

} // namespace nvfp4::sim::speeds

#endif // NVFP4_SIMULATOR_TIMING_SPEEDS_H
