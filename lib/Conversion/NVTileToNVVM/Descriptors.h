//===- Descriptors.h - Bit fields of tcgen05 and TMA ------------*- C++ -*-===//

#ifndef NVFP4_CONVERSION_NVTILETONVVM_DESCRIPTORS_H
#define NVFP4_CONVERSION_NVTILETONVVM_DESCRIPTORS_H

#include "nvfp4/Dialect/NVFP4/Schedule.h"

namespace mlir::nvfp4 {

/// The values of a matrix descriptor's swizzle field.
enum class Swizzle : uint64_t { None = 0, Bytes128 = 2 };

/// Returns a shared-memory matrix descriptor whose start address, the low 14
/// bits, is zero. Rows are `rowBytes` long and stored densely.
constexpr uint64_t encodeMatrixDescriptor(uint64_t rowBytes, Swizzle swizzle) {
  uint64_t eightRows = 8 * rowBytes >> 4;
  uint64_t version = 1;
  return eightRows << 32 | version << 46 | static_cast<uint64_t>(swizzle) << 61;
}

/// Returns the instruction descriptor of an MMA on K-major e2m1 operands with
/// ue4m3 scales. For a pair, `m` and `n` cover both CTAs.
constexpr uint32_t encodeInstructionDescriptor(uint32_t m, uint32_t n) {
  uint32_t e2m1 = 1;
  return e2m1 << 7 | e2m1 << 10 | (n >> 3) << 17 | (m >> 7) << 27;
}

/// Returns what `createpolicy.fractional` gives for a policy on every line.
constexpr std::optional<uint64_t> encodeCachePolicy(CachePolicy policy) {
  switch (policy) {
  case CachePolicy::EvictFirst:
    return 0x12F0000000000000;
  case CachePolicy::EvictLast:
    return 0x14F0000000000000;
  case CachePolicy::Normal:
    break;
  }
  return std::nullopt;
}

} // namespace mlir::nvfp4

#endif // NVFP4_CONVERSION_NVTILETONVVM_DESCRIPTORS_H
