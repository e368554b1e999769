//===- Summation.h - How far a tensor core's sum may be off -----*- C++ -*-===//

#ifndef NVFP4_RUNNER_SUMMATION_H
#define NVFP4_RUNNER_SUMMATION_H

#include "Product.h"

#include "llvm/ADT/ArrayRef.h"

namespace mlir::nvfp4 {

/// The share of a result that a few operations in f32 may lose.
inline constexpr double kOrdinaryError = 1e-5;
/// What they may lose of one that is too small to be a normal number.
inline constexpr double kUnderflowError = 0x1p-149;

/// The tolerance of each sum of one product, which has two parts.
class SummationBound {
public:
  SummationBound(llvm::ArrayRef<Sum> sums, int64_t depth, bool hasWideLhs);

  /// The part that does not grow with K.
  double getOrdinaryError(const Sum &sum) const;
  /// What truncation adds up to over a long K.
  double getDrift(const Sum &sum) const;

private:
  double depth, oneSidedDepth, ordinaryError;
};

} // namespace mlir::nvfp4

#endif // NVFP4_RUNNER_SUMMATION_H
