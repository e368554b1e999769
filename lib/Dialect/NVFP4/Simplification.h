//===- Simplification.h - Drops what a matmul does not need -----*- C++ -*-===//

#ifndef NVFP4_DIALECT_NVFP4_SIMPLIFICATION_H
#define NVFP4_DIALECT_NVFP4_SIMPLIFICATION_H

#include "nvfp4/Dialect/NVFP4/NVFP4.h"

namespace mlir::nvfp4 {

/// Returns true if some of `op`'s `outs` may show through in its results.
inline bool keepsOuts(Operation *op) {
  return isa<RaggedMatmulOp, RaggedGatedMatmulOp>(op) &&
         !cast<MatmulOpInterface>(op).getProblems().front().zeroesOtherRows;
}

/// Drops one thing that `op` does not need, or else fails.
LogicalResult simplifyMatmul(MatmulOpInterface op, PatternRewriter &rewriter);

} // namespace mlir::nvfp4

#endif // NVFP4_DIALECT_NVFP4_SIMPLIFICATION_H
