//===- MmaDescriptor.h - The descriptor of a tcgen05.mma --------*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_INSTRUCTIONS_MMADESCRIPTOR_H
#define NVFP4_SIMULATOR_INSTRUCTIONS_MMADESCRIPTOR_H

#include "Numerics/TensorCore.h"

namespace nvfp4::sim {

/// What the qualifiers of a tcgen05.mma say.
struct MmaForm {
  enum Kind { F16, TF32, F8F6F4, I8, MXF8F6F4, MXF4, MXF4NVF4 };

  bool isScaled() const { return kind >= MXF8F6F4; }
  bool isPacked() const { return kind >= MXF4; }

  Kind kind;
  unsigned ctaGroup;
  unsigned scalesPerRow;
};

struct MmaDescriptor {
  /// Fails if `bits` are not valid for `form`.
  MmaDescriptor(uint32_t bits, const MmaForm &form);

  struct Operand {
    MmaElement element;
    bool negate;
    /// 0 for K-major. For MN-major, the size of an element.
    unsigned transposedBytes;
    /// The byte of each tensor memory word at which its scales start.
    unsigned scaleId;
  };

  /// Both count the whole pair.
  unsigned m, n;
  Operand a, b;
  MmaScale scale = MmaScale::None;
  MmaAccumulator accumulator = MmaAccumulator::F32;
};

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_INSTRUCTIONS_MMADESCRIPTOR_H
