//===- Lanes.h - The 32 threads of a warp -----------------------*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_SUPPORT_LANES_H
#define NVFP4_SIMULATOR_SUPPORT_LANES_H

#include <array>
#include <bit>
#include <cstdint>

namespace nvfp4::sim {

constexpr unsigned warpSize = 32;

/// Bit i stands for lane i.
using LaneMask = uint32_t;
constexpr LaneMask allLanes = ~LaneMask(0);

/// One register of a warp. A value narrower than 64 bits sits in the low bits
/// and the others are unspecified. A predicate is exactly 0 or 1.
using Lanes = std::array<uint64_t, warpSize>;

inline unsigned firstLane(LaneMask mask) { return std::countr_zero(mask); }

/// Iterates over the set bits: `for (unsigned lane : lanesOf(mask))`.
struct LaneRange {
  LaneMask mask;

  LaneRange begin() const { return *this; }
  LaneRange end() const { return {0}; }
  unsigned operator*() const { return firstLane(mask); }
  void operator++() { mask &= mask - 1; }
  bool operator==(const LaneRange &) const = default;
};
inline LaneRange lanesOf(LaneMask mask) { return {mask}; }

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_SUPPORT_LANES_H
