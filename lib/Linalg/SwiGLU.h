//===- SwiGLU.h - What a gated op does by default ---------------*- C++ -*-===//

#ifndef NVFP4_LINALG_SWIGLU_H
#define NVFP4_LINALG_SWIGLU_H

#include "mlir/IR/Value.h"

namespace mlir::nvfp4 {

/// Returns true if `result` is `gate / (1 + exp(-gate)) * up`, grouped in any
/// way, and with any roundings to 16 bits in it.
bool isSwiGLU(Value result, Value gate, Value up);

} // namespace mlir::nvfp4

#endif // NVFP4_LINALG_SWIGLU_H
