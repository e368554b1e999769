//===- NVFP4Mma.h - A fast tensor core for NVFP4 ----------------*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_NUMERICS_NVFP4MMA_H
#define NVFP4_SIMULATOR_NUMERICS_NVFP4MMA_H

#include "TensorCore.h"

namespace nvfp4::sim {

/// Bits kept below the largest exponent when the terms are FP4 block sums.
inline constexpr int fp4FractionBits = 35;
/// FP4 products that are summed exactly to make one term.
inline constexpr unsigned fp4BlockSize = 16;
/// The exponent of a zero: a sum that includes it is never the largest.
inline constexpr int noExponent = -4096;

/// `multiplyAccumulate` for packed e2m1 values with four ue4m3 scales a row.
void multiplyAccumulateNVFP4(const Mma &mma);

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_NUMERICS_NVFP4MMA_H
