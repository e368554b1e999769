//===- Format.h - The NVFP4 storage format ----------------------*- C++ -*-===//

#ifndef NVFP4_DIALECT_NVFP4_FORMAT_H
#define NVFP4_DIALECT_NVFP4_FORMAT_H

#include <cstdint>

namespace mlir::nvfp4 {

/// Values in one byte. The even K index is in the low nibble.
constexpr int64_t kValuesPerByte = 2;
/// Consecutive values along K that share one scale.
constexpr int64_t kValuesPerScale = 16;
/// TMA reads from addresses and with strides that are multiples of this.
constexpr int64_t kTmaAlignment = 16;

/// Blocked scales are stored in atoms of shape [32, 4, 4]. One atom holds the
/// scales of `kAtomRows` rows by `kAtomDepth` values.
constexpr int64_t kAtomShape[] = {32, 4, 4};
constexpr int64_t kAtomRows = 128;
constexpr int64_t kAtomDepth = 64;
constexpr int64_t kAtomBytes = 512;

/// Kernels count rows and depth in 32 bits, with room to round up to a tile.
constexpr int64_t kMaxSize = (int64_t{1} << 31) - (1 << 16);

} // namespace mlir::nvfp4

#endif // NVFP4_DIALECT_NVFP4_FORMAT_H
