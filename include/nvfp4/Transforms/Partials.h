//===- Partials.h - Sums on their way to another CTA ------------*- C++ -*-===//
//
// Under stream K, a thread hands its part of an unfinished tile to the same
// thread of another CTA, through a matrix in scratch memory. Each CTA has one
// row of it: a flag for each thread, and then the threads' sums, interleaved in
// quads. Flags are zero between launches.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_TRANSFORMS_PARTIALS_H
#define NVFP4_TRANSFORMS_PARTIALS_H

#include "nvfp4/Transforms/Fragments.h"

namespace mlir::nvfp4 {

constexpr int64_t kSumsPerQuad = 4;

/// Returns the shape of the matrix, whose elements are `f32`.
inline std::array<int64_t, 2>
getPartialsShape(const nvtile::KernelSchedule &schedule, int64_t products) {
  int64_t sums = products * schedule.getTileM() * schedule.getTileN();
  return {schedule.getMostCtas(), kFragmentThreads + sums};
}

inline Value getFlagPointer(KernelBuilder &b, Value partials, Value cta,
                            Value thread) {
  return b.elementPointer(partials, {cta, thread});
}

/// Returns where this thread's sums start in the row of `cta`.
inline Value getSumsPointer(KernelBuilder &b, Value partials, Value cta) {
  return b.elementPointer(
      partials, {cta, Value(b.threadId() * kSumsPerQuad + kFragmentThreads)});
}

} // namespace mlir::nvfp4

#endif // NVFP4_TRANSFORMS_PARTIALS_H
