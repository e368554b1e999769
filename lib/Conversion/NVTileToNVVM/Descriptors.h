//===- Descriptors.h - Bit fields of tcgen05 and TMA ------------*- C++ -*-===//

#ifndef NVFP4_CONVERSION_NVTILETONVVM_DESCRIPTORS_H
#define NVFP4_CONVERSION_NVTILETONVVM_DESCRIPTORS_H

#include "nvfp4/Dialect/NVFP4/Schedule.h"

namespace mlir::nvfp4 {

/// The bits of a shared-memory address that do not name the CTA.
constexpr uint32_t kCtaOffsetMask = (1 << 18) - 1;

/// The values of a matrix descriptor's swizzle field.
enum class Swizzle : uint32_t { None = 0, Bytes128 = 2 };

/// Returns the high word of the descriptor of a matrix whose rows are
/// `rowBytes` long and stored densely. The low word is the start address.
constexpr uint32_t encodeMatrixLayout(uint32_t rowBytes, Swizzle swizzle) {
  uint32_t eightRows = 8 * rowBytes / kDescriptorUnit;
  return eightRows | static_cast<uint32_t>(swizzle) << 29;
}

/// The one bit of that word in which tcgen05 differs from wgmma.
constexpr uint32_t kTcgen05LayoutVersion = 1 << 14;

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
