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

/// Returns the product of the matrices' multipliers over that of their
/// divisors, or null if they have neither. `read` gives an operand's number.
Value buildGlobalFactor(ImplicitLocOpBuilder &b,
                        ArrayRef<QuantizedOperand> matrices,
                        function_ref<Value(Value)> read);

/// Computes an `f32` result from the scaled sums and the side inputs' elements,
/// with a copy of `epilogue`, or if that is null, as the op does by default.
Value buildEpilogue(ImplicitLocOpBuilder &b, Block *epilogue,
                    ValueRange arguments);

} // namespace mlir::nvfp4

#endif // NVFP4_DIALECT_NVFP4_MATMULELEMENTS_H
