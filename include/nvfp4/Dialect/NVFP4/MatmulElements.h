//===- MatmulElements.h - From sums to a result -----------------*- C++ -*-===//
//
// The scalar code that kernels, the decomposition and fusion have in common.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_DIALECT_NVFP4_MATMULELEMENTS_H
#define NVFP4_DIALECT_NVFP4_MATMULELEMENTS_H

#include "nvfp4/Dialect/NVFP4/Problem.h"

#include "mlir/IR/Builders.h"

namespace mlir::nvfp4 {

/// Returns the `f32` quotient of a multiplier and a divisor, in which a null
/// one counts as 1.
Value buildGlobalScale(ImplicitLocOpBuilder &b, Value multiplier,
                       Value divisor);

/// The product of some multipliers over that of some divisors. It may lie far
/// outside the range of `f32` even where the results do not, so it is kept as a
/// power of two, which is nearly always 1, times the rest.
class GlobalFactor {
public:
  /// Both lists hold `f32` numbers. Null ones count as 1.
  GlobalFactor(ImplicitLocOpBuilder &b, ArrayRef<Value> multipliers,
               ArrayRef<Value> divisors);
  /// That of the product of two matrices. `read` gives an operand's number.
  GlobalFactor(ImplicitLocOpBuilder &b, const QuantizedOperand &lhs,
               const QuantizedOperand &rhs, function_ref<Value(Value)> read);

  /// Multiplies an `f32`.
  Value apply(ImplicitLocOpBuilder &b, Value number) const;

private:
  /// Either is null if it is known to be 1.
  Value power, rest;
};

/// Computes an `f32` result from the scaled sums and the side inputs' elements,
/// with a copy of `epilogue`, or if that is null, as the op does by default.
Value buildEpilogue(ImplicitLocOpBuilder &b, Block *epilogue,
                    ValueRange arguments);

} // namespace mlir::nvfp4

#endif // NVFP4_DIALECT_NVFP4_MATMULELEMENTS_H
