//===- RowGatherer.h - Join single results into runs ------------*- C++ -*-===//

#ifndef NVFP4_LIB_TRANSFORMS_FRAGMENTS_ROWGATHERER_H
#define NVFP4_LIB_TRANSFORMS_FRAGMENTS_ROWGATHERER_H

#include "nvfp4/Transforms/KernelBuilder.h"

namespace mlir::nvfp4 {

/// In a tile of half a block, a warp has only half a sector of each row of a
/// 16-bit output, and L2 is slow to merge those. So each warpgroup passes its
/// results through shared memory, and stores whole sectors.
class RowGatherer {
public:
  /// Each thread has this many results in one batch of rows.
  static constexpr int64_t kBatchElements = 8;

  /// Whether that pays, and fits, if all warps store `rows` of the output.
  static bool suits(nvtile::StoreOp store, int64_t rows);

  RowGatherer(KernelBuilder &b, nvtile::StoreOp store);

  /// Stores a thread's `results` for at most one batch, from the tile's
  /// `firstRow` on. The whole warpgroup must run this.
  void store(Value results, int64_t firstRow);

private:
  Value getAddress(Int warp, Int row, Int::Operand column);
  void meet();

  KernelBuilder &b;
  nvtile::StoreOp tile;
  Int buffer;
};

} // namespace mlir::nvfp4

#endif // NVFP4_LIB_TRANSFORMS_FRAGMENTS_ROWGATHERER_H
