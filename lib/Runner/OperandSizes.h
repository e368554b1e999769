//===- OperandSizes.h - Whether an op's operands fit together ---*- C++ -*-===//

#ifndef NVFP4_RUNNER_OPERANDSIZES_H
#define NVFP4_RUNNER_OPERANDSIZES_H

#include "Matrix.h"

namespace mlir::nvfp4 {

/// Fails if an nvfp4 op cannot take these operands. No launch has checked them
/// if the program that ran lacks the op.
llvm::Error checkOperandSizes(Operation *op, function_ref<View(Value)> lookup);

} // namespace mlir::nvfp4

#endif // NVFP4_RUNNER_OPERANDSIZES_H
