//===- Ragged.h - The tiles of a ragged matmul ------------------*- C++ -*-===//

#ifndef NVFP4_LIB_TRANSFORMS_PLAN_RAGGED_H
#define NVFP4_LIB_TRANSFORMS_PLAN_RAGGED_H

#include "Preparation.h"

namespace mlir::nvfp4 {

/// Where a tile of the output lies, and where its inputs do.
struct TilePlace {
  /// The batch or the expert, if the weights have either.
  Value outer;
  /// The indices of the tile's first element in `dest`.
  SmallVector<Value> origin;
  /// Its first row among the left operand's scales.
  Value scaleRow;
  /// The output, up to the last row that the tile may write.
  Value dest;
};

/// Launches the kernels that read the op's offsets. Its `problem` then has a
/// table of row tiles as its offsets, and no scale offsets.
LogicalResult prepareRagged(Preparation &before, Problem &problem);

/// Builds `body` for each tile of a prepared problem whose N is `columns`.
void forEachRaggedTile(KernelBuilder &b, nvtile::KernelOp kernel,
                       const Problem &problem, OpFoldResult columns,
                       function_ref<void(const TilePlace &)> body);

} // namespace mlir::nvfp4

#endif // NVFP4_LIB_TRANSFORMS_PLAN_RAGGED_H
