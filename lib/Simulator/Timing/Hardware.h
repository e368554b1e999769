//===- Hardware.h - The resources that warps queue for ----------*- C++ -*-===//
//
// Each resource serves requests in the order of their issue, at a fixed rate.
// So a request's end is known as soon as it is made, provided that requests are
// made in the order of time.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_SIMULATOR_TIMING_HARDWARE_H
#define NVFP4_SIMULATOR_TIMING_HARDWARE_H

#include "Machine/Observer.h"

#include <algorithm>
#include <map>

namespace nvfp4::sim {

struct Resource {
  /// Takes `cycles` of it, no sooner than `time`. Returns their end.
  double take(double time, double cycles) {
    return freeAt = std::max(freeAt, time) + cycles;
  }

  double freeAt = 0;
};

struct Multiprocessor {
  Resource inbound, outbound, tensorCore;
  double mmaCycles = 0;
  bool isUsed = false;
};

/// L2 and the memory behind it. L2 starts cold, and evicts the oldest data.
class MemorySystem {
public:
  /// Returns when the bytes of a load reach the SM's port.
  double read(double time, const Event &load);
  /// Returns when L2 has the bytes. Writing them back delays only later reads.
  double write(double time, uint32_t bytes);

  /// What was read from L2, what L2 read from memory, and what was written.
  uint64_t loadedBytes = 0, fetchedBytes = 0, storedBytes = 0;

private:
  struct Block {
    double arrival;
    /// How many bytes had entered L2 before it.
    uint64_t age;
  };

  Resource cache, memory;
  /// By address and size: two loads share data only if they are the same.
  std::map<std::pair<uint64_t, uint32_t>, Block> blocks;
};

/// For how long an MMA takes the tensor core of each of its CTAs.
double getMmaCycles(const Event &mma);

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_TIMING_HARDWARE_H
