//===- Fusion.h - Absorbs elementwise ops into matmuls ----------*- C++ -*-===//

#ifndef NVFP4_LINALG_FUSION_H
#define NVFP4_LINALG_FUSION_H

#include "mlir/IR/Operation.h"

namespace mlir::nvfp4 {

/// Absorbs what only multiplies or divides the whole result of each matmul, and
/// then rounds it. A factor in a tensor becomes a global scale if it can.
void fuseScaling(ArrayRef<Operation *> matmuls);

} // namespace mlir::nvfp4

#endif // NVFP4_LINALG_FUSION_H
