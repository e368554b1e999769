//===- Semantics.h - What each nvfp4 op computes ----------------*- C++ -*-===//

#ifndef NVFP4_LIB_RUNNER_SEMANTICS_H
#define NVFP4_LIB_RUNNER_SEMANTICS_H

#include "nvfp4/Runner/Reference.h"

namespace mlir::nvfp4 {

/// The value of a memref.
struct View {
  ExpectedArray *buffer = nullptr;
  Layout layout;
};

/// Carries out an op of the `nvfp4` dialect, whose operands have sizes that
/// agree. Fails if it does not know the op.
LogicalResult evaluate(Operation *op, function_ref<View(Value)> lookup);

} // namespace mlir::nvfp4

#endif // NVFP4_LIB_RUNNER_SEMANTICS_H
