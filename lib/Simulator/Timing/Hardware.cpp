//===- Hardware.cpp - The resources that warps queue for ------------------===//

#include "Timing/Hardware.h"

#include "Timing/Speeds.h"

#include <bit>

namespace nvfp4::sim {

double MemorySystem::read(double time, const Event &load) {
  uint64_t age = fetchedBytes + storedBytes;
  auto [entry, isNew] = blocks.try_emplace({load.address, load.bytes});
  Block &block = entry->second;
  if (isNew || age - block.age > speeds::cacheBytes) {
    block = {memory.take(time, load.bytes / speeds::memoryRate) +
                 speeds::memoryLatency,
             age};
    fetchedBytes += load.bytes;
  }
  loadedBytes += load.bytes;
  return std::max(block.arrival,
                  cache.take(time, load.bytes / speeds::cacheRate) +
                      speeds::cacheLatency);
}

double MemorySystem::write(double time, uint32_t bytes) {
  storedBytes += bytes;
  memory.take(time, bytes / speeds::memoryRate);
  return cache.take(time, bytes / speeds::cacheRate);
}

double getMmaCycles(const Event &mma) {
  // One CTA takes as long for 64 rows as for 128. A pair takes half as long for
  // 128 as for 256.
  bool isHalved = std::popcount(mma.ctas) == 2 && mma.m == 128;
  return std::max(mma.n * speeds::mmaColumn / (isHalved ? 2 : 1),
                  mma.bytes / speeds::sharedRate);
}

} // namespace nvfp4::sim
