//===- SharedMatrix.h - Matrices that a descriptor names --------*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_INSTRUCTIONS_SHAREDMATRIX_H
#define NVFP4_SIMULATOR_INSTRUCTIONS_SHAREDMATRIX_H

#include "Machine/Memory.h"

namespace nvfp4::sim {

/// A matrix in shared memory.
struct SharedMatrix {
  /// Decodes a tcgen05 shared memory descriptor. Fails if it is not valid.
  static SharedMatrix decode(uint64_t descriptor);

  /// The same for wgmma.
  static SharedMatrix decodeHopper(uint64_t descriptor);

  struct Shape {
    uint32_t rows;
    /// 16 or 32.
    uint32_t rowBytes;
    /// 0 for K-major. For an MN-major matrix, the size of an element.
    uint32_t transposedBytes = 0;
    /// Whether it must not have been written through a padded tensor map.
    bool isPacked = false;
    /// How many rows come before those that are read.
    uint32_t firstRow = 0;
  };

  /// Reads the matrix from `cta` into `rows`, K-major and unswizzled. Fails if
  /// a tensor copy wrote it in a layout that does not match.
  void read(Warp &warp, Cta &cta, const Access &access, const Shape &shape,
            uint8_t *rows) const;

  uint32_t start, leadingOffset, strideOffset;
  /// 0 if there is no swizzle.
  uint32_t span;

private:
  void listChunks(const Shape &shape, std::span<uint32_t> addresses) const;
  void checkLayout(Warp &warp, const Shape &shape, const Access &writer) const;
};

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_INSTRUCTIONS_SHAREDMATRIX_H
