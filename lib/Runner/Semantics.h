//===- Semantics.h - What each nvfp4 op computes ----------------*- C++ -*-===//

#ifndef NVFP4_LIB_RUNNER_SEMANTICS_H
#define NVFP4_LIB_RUNNER_SEMANTICS_H

#include "Matrix.h"

namespace mlir::nvfp4 {

/// Carries out an op of the `nvfp4` dialect. Fails unless its operands' sizes
/// agree. `lookup` gives an empty view for a null value. An error's message
/// continues a sentence that starts with the op.
llvm::Error evaluate(Operation *op, function_ref<View(Value)> lookup);

} // namespace mlir::nvfp4

#endif // NVFP4_LIB_RUNNER_SEMANTICS_H
