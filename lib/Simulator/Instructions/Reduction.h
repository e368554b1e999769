//===- Reduction.h - Atomics and reducing copies ----------------*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_INSTRUCTIONS_REDUCTION_H
#define NVFP4_SIMULATOR_INSTRUCTIONS_REDUCTION_H

#include "Instructions/Family.h"

#include <span>

namespace nvfp4::sim {

struct Reduction {
  enum Operation {
    Add,
    Min,
    Max,
    Inc,
    Dec,
    And,
    Or,
    Xor,
    Exchange,
    CompareAndSwap
  };

  /// Consumes the operation's qualifiers.
  static Operation takeOperation(Decoder &decoder);

  /// Combines each element of `operand` into `target`. `swap` is the new value
  /// of a compare-and-swap.
  void apply(std::span<std::byte> target, const std::byte *operand,
             const std::byte *swap = nullptr) const;

  Operation operation;
  Type type;
  /// Whether f32 subnormals count as zero.
  bool flushes = false;
};

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_INSTRUCTIONS_REDUCTION_H
