//===- BulkCopy.h - What plain and tensor bulk copies share -----*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_INSTRUCTIONS_BULKCOPY_H
#define NVFP4_SIMULATOR_INSTRUCTIONS_BULKCOPY_H

#include "Instructions/MachineFamilies.h"
#include "Instructions/Reduction.h"

namespace nvfp4::sim {

/// The part of a copy into shared memory that says where it lands, and which
/// mbarriers it signals.
class SharedDestination {
public:
  /// Decodes operand 0, and the mbarrier and the multicast mask from `first`
  /// on.
  SharedDestination(Decoder &decoder, Space space, unsigned first);

  struct Target {
    Location data;
    /// The copy's write.
    Access access;
  };

  /// Starts a copy that spans `bytes` in each CTA that it is aimed at, and
  /// counts for `copy.filled` on the mbarriers.
  std::vector<Target> start(Warp &warp, unsigned lane, Event copy,
                            uint32_t bytes, uint32_t alignment) const;

private:
  AddressOperand data, barrier;
  std::optional<Reg> mask;
  bool signalsPair;
};

/// The accesses of a copy from shared to global memory.
struct BulkStore {
  /// Starts one in the active lane's current bulk group.
  BulkStore(Warp &warp, uint32_t bytes, bool reduces);

  Access read, write;
};

/// `cp.async.bulk.tensor`, or with an operation `cp.reduce.async.bulk.tensor`.
Handler decodeTensorCopy(Decoder &decoder,
                         std::optional<Reduction::Operation> operation);

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_INSTRUCTIONS_BULKCOPY_H
