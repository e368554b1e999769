//===- Warpgroup.h - Four warps that run wgmma together ---------*- C++ -*-===//
//
// Each warp computes its own 16 rows when it issues an MMA. The MMA is
// complete, for all four, only once all four have issued it.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_SIMULATOR_MACHINE_WARPGROUP_H
#define NVFP4_SIMULATOR_MACHINE_WARPGROUP_H

#include "Machine/Warp.h"

namespace nvfp4::sim {

class Warpgroup : public Waitable {
public:
  static constexpr unsigned size = 4;

  explicit Warpgroup(Timeline &timeline)
      : component(timeline.addComponents(1)) {}

  /// Returns the epoch of the MMA that `warp` is running.
  Epoch issue(Warp &warp);
  void commit(const Warp &warp);
  /// Waits until `pending` groups are left. Returns false if it cannot yet.
  bool tryWait(Warp &warp, uint64_t pending);
  /// Reports an instruction that reads the result of an unfinished MMA.
  void checkRegisters(Warp &warp);

  std::string describe() const override {
    return "the other warps of its warpgroup, which have not issued the same "
           "wgmma";
  }

private:
  struct Member {
    uint32_t issued = 0, completed = 0;
    /// The last MMA of each committed group.
    std::vector<uint32_t> groups;
    /// For each register, the MMA whose result it holds.
    std::vector<uint32_t> origin;
  };

  const uint32_t component;
  std::array<Member, size> members;
  /// What the warps knew when they issued each MMA that some have yet to wait
  /// for.
  std::map<uint32_t, Clock> knowledge;
};

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_MACHINE_WARPGROUP_H
