//===- Engines.h - Asynchronous work that belongs to one warp ---*- C++ -*-===//
//
// An asynchronous operation moves its data and is checked when it is issued.
// Its accesses carry an epoch of its engine, which a thread comes to know only
// by waiting in the proper way. Until then, touching the same bytes is a race.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_SIMULATOR_MACHINE_ENGINES_H
#define NVFP4_SIMULATOR_MACHINE_ENGINES_H

#include "Hazards/Timeline.h"
#include "Machine/Program.h"

namespace nvfp4::sim {

/// Copies that complete through `commit_group` and `wait_group`. They have two
/// components: the first says that copies are complete. For bulk copies the
/// second says that their source has been read, and for cp.async that a proxy
/// fence has followed.
class CopyGroups {
public:
  explicit CopyGroups(Timeline &timeline)
      : component(timeline.addComponents(2)) {}

  /// Returns the time of a new copy by `lanes`.
  uint32_t issue(LaneMask lanes);
  void commit(LaneMask lanes);
  /// The time of the last copy of `lanes`, committed or not.
  uint32_t lastIssued(LaneMask lanes) const;
  /// The time up to which copies are done once only `pending` groups are not.
  uint32_t completedTime(LaneMask lanes, uint64_t pending) const;

  const uint32_t component;

private:
  uint32_t time = 0;
  std::array<uint32_t, warpSize> last = {};
  std::array<std::vector<uint32_t>, warpSize> groups;
};

/// The `tcgen05.mma` and `tcgen05.cp` operations of one thread, which complete
/// in order.
struct TensorQueue {
  /// The first of NumTensorStages.
  uint32_t component;
  uint32_t time = 0;
  uint32_t lastCommit = 0;
  /// What the completion of the latest operation implies.
  Clock implied;
  /// The A operand that the collector buffer holds.
  std::optional<uint64_t> collected;
};

/// A warp's `tcgen05.st` operations, or its `tcgen05.ld` operations.
struct TensorTransfers {
  /// The first of NumTensorStages.
  uint32_t component;
  uint32_t time = 0;
};

/// Tracks which `tcgen05.ld` operations are known to be complete because their
/// results have been used.
class LoadScoreboard {
public:
  bool idle() const { return used.empty(); }
  /// Notes the next load, whose results are `registers`.
  void addLoad(const std::vector<uint32_t> &registers, uint32_t numRegisters);
  /// Notes an instruction. Returns how many loads are now complete.
  uint32_t observe(const Instruction &instruction);
  void completeAll();

private:
  uint32_t completed = 0;
  /// For each load after the completed ones.
  std::vector<bool> used;
  /// For each register, the number of the load that it holds, counting from 1.
  std::vector<uint32_t> origin;
};

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_MACHINE_ENGINES_H
