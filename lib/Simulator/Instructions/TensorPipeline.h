//===- TensorPipeline.h - tcgen05.mma, cp and commit ------------*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_INSTRUCTIONS_TENSORPIPELINE_H
#define NVFP4_SIMULATOR_INSTRUCTIONS_TENSORPIPELINE_H

#include "Instructions/MachineFamilies.h"

namespace nvfp4::sim {

/// One operation in a thread's TensorQueue.
struct TensorOperation {
  /// Issues it. Fails unless a single lane is active.
  TensorOperation(Warp &warp, Agent agent, unsigned ctaGroup);

  /// `ctas`, as a mask.
  uint32_t ranks() const {
    return 1U << ctas.front()->rank | 1U << ctas.back()->rank;
  }

  unsigned lane;
  TensorQueue &queue;
  /// The CTAs that it works in, in order of rank.
  std::vector<Cta *> ctas;
  Access read, write;
};

/// A check of `access` to tensor memory.
inline RaceCheck checkTensorAccess(Warp &warp, const Access &access) {
  return {warp.timeline, Shadow::Memory::Tensor, access, warp.clock,
          warp.fencedClock};
}

/// Fails unless `region` starts in lane 0, at a multiple of `columns`.
void checkAlignment(const TensorRegion &region, uint32_t columns,
                    const char *what);

Handler decodeMma(Decoder &decoder);
Handler decodeTensorMemoryCopy(Decoder &decoder);
Handler decodeCommit(Decoder &decoder);

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_INSTRUCTIONS_TENSORPIPELINE_H
