//===- Observer.h - Watches a launch without changing it --------*- C++ -*-===//
//
// Each warp's events come in program order, and a Wait comes after every Arrive
// and Signal that it depends on. So an observer can give each event a time as
// it comes. Clusters come one after another, unless one waits for another.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_SIMULATOR_MACHINE_OBSERVER_H
#define NVFP4_SIMULATOR_MACHINE_OBSERVER_H

#include <cstdint>

namespace nvfp4::sim {

class Waitable;
class Warp;

struct Event {
  enum Kind {
    /// The warp arrives at round `phase` of the barrier `object`.
    Arrive,
    /// The warp's latest copy, or for a commit its tensor core work, counts
    /// toward that round when it completes.
    Signal,
    /// The warp has waited for that round.
    Wait,
    /// The threads move `bytes` from or to global memory.
    GlobalLoad,
    GlobalStore,
    /// The TMA unit moves `bytes` into shared memory, or to global memory. A
    /// multicast counts once.
    BulkLoad,
    BulkStore,
    /// `tcgen05.cp` fills `bytes` in each of `ctas` CTAs.
    TensorCopy,
    /// `tcgen05.mma` of `m` by `n` in all, over `bytes` of each row.
    Mma,
    Commit,
    /// `tcgen05.ld` or `tcgen05.st` of `bytes`.
    TensorTransfer,
    /// The warp's last lanes exit.
    Exit,
  };

  Kind kind;
  const Waitable *object = nullptr;
  uint64_t phase = 0;
  uint32_t bytes = 0;
  uint32_t ctas = 1;
  uint32_t m = 0, n = 0;
};

class Observer {
public:
  virtual ~Observer() = default;

  /// `warp` tells the site, the CTA and how many instructions it has run.
  virtual void observe(const Warp &warp, const Event &event) = 0;
};

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_MACHINE_OBSERVER_H
