//===- Partials.h - Sums on their way to another CTA ------------*- C++ -*-===//
//
// Under stream K, a thread hands its part of an unfinished tile to the same
// thread of another CTA, through a matrix in scratch memory. Each CTA has one
// row of it: a flag for each thread, and then the threads' sums, interleaved in
// quads. Flags are zero between launches. If the workspace is too short, the
// matrix has no rows, and tiles stay whole.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_TRANSFORMS_PARTIALS_H
#define NVFP4_TRANSFORMS_PARTIALS_H

#include "nvfp4/Transforms/KernelBuilder.h"

namespace mlir::nvfp4 {

constexpr int64_t kSumsPerQuad = 4;

/// Whether `op` can run with or without the matrix, as its workspace allows.
inline bool canBorrow(MatmulOpInterface op) {
  return !op.getWorkspace() && !op.getStream();
}

/// Takes the matrix for `op`, after all of its other scratch memory.
inline Value createPartials(MatmulOpInterface op, const Schedule &schedule) {
  KernelBuilder b(op);
  int64_t sums =
      op.getNumProducts() * schedule.getTileM() * schedule.getTileN();
  Type type = MemRefType::get({ShapedType::kDynamic, kWgmmaThreads + sums},
                              b.getF32Type());
  return nvtile::ScratchOp::create(b, type,
                                   Value(b.index(schedule.getMostCtas())),
                                   op.getWorkspace(), /*on_demand=*/false,
                                   /*borrowed=*/canBorrow(op))
      .getResult(0);
}

/// Among a kernel's operands, the matrix stands just before the output.
template <typename T>
void insertPartials(SmallVectorImpl<T> &operands, T partials) {
  operands.insert(std::prev(operands.end()), partials);
}

inline Value takePartials(SmallVectorImpl<Value> &operands) {
  Value out = operands.pop_back_val();
  return std::exchange(operands.back(), out);
}

inline Value getFlagPointer(KernelBuilder &b, Value partials, Value cta,
                            Value thread) {
  return b.elementPointer(partials, {cta, thread});
}

/// Returns where this thread's sums start in the row of `cta`.
inline Value getSumsPointer(KernelBuilder &b, Value partials, Value cta) {
  return b.elementPointer(
      partials, {cta, Value(b.threadId() * kSumsPerQuad + kWgmmaThreads)});
}

} // namespace mlir::nvfp4

#endif // NVFP4_TRANSFORMS_PARTIALS_H
