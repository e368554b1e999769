//===- Factors.h - The factors of a contraction's terms ---------*- C++ -*-===//

#ifndef NVFP4_LINALG_FACTORS_H
#define NVFP4_LINALG_FACTORS_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::nvfp4 {

/// An element of a tensor of values or of scales.
struct Factor {
  Value tensor;
  /// The tensor's shape, were it unpacked and row-major.
  SmallVector<int64_t> shape;
  /// Where in that shape the element is, in terms of the contraction's loops.
  SmallVector<AffineExpr> indices;
  /// Set if the tensor is an operand of `nvfp4.dequantize`.
  bool isDequantized = false;
  /// The global scales that such an op gives to its values, or null.
  Value multiplier = {}, divisor = {};
};

struct Factors {
  SmallVector<Factor, 2> values, scales;
};

/// Starts a remark that explains why `op` is not raised.
InFlightDiagnostic declineToRaise(linalg::LinalgOp op);

/// Returns the reductions in `scope` with an input that is computed from 4-bit
/// values, without another reduction in between.
SmallVector<linalg::LinalgOp> findReductionsOfFP4(Operation *scope);

/// Remembers the factors of each tensor, which many contractions may share. No
/// op may be erased while it is in use.
class FactorFinder {
public:
  /// Writes `term`, a scalar in the body of `op`, as the exact product of two
  /// values and two scales, looking into the ops that produce `op`'s inputs.
  /// Emits a remark if it is no such product.
  FailureOr<Factors> find(linalg::LinalgOp op, Value term);

private:
  class Search;

  /// An element's factors, or else why it is no product of values and scales.
  struct Outcome {
    Factors factors;
    std::string objection;
  };
  /// A tensor, the element's indices, and which of the loops are reductions.
  using Element = std::tuple<Value, AffineMap, Attribute>;

  DenseMap<Element, std::shared_ptr<const Outcome>> known;
};

} // namespace mlir::nvfp4

#endif // NVFP4_LINALG_FACTORS_H
