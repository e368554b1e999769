//===- Ragged.cpp - The tiles of a ragged matmul --------------------------===//

#include "Ragged.h"
#include "RowTiles.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

/// The rows and columns of a cluster's tile. Its CTAs share weights, so all of
/// those rows must be one expert's.
static std::array<int64_t, 2> getClusterTile(const Schedule &schedule) {
  return schedule.orient(schedule.getTileM() * (*schedule.cluster)[0],
                         schedule.getTileN() * (*schedule.cluster)[1]);
}

LogicalResult nvfp4::prepareRagged(MatmulOpInterface op, Problem &problem,
                                   const Schedule &schedule,
                                   KernelModule &kernels) {
  FailureOr<RowTiles> tiles =
      RowTiles::plan(op, getClusterTile(schedule)[0], schedule, kernels);
  if (failed(tiles))
    return failure();
  // tcgen05 takes whole atoms of scales, so they must start where tiles do.
  // Widening takes those of the whole matrix.
  bool padded = schedule.target->tensorCore == TensorCore::Tcgen05;
  if (problem.lhs.scales && (padded || problem.scaleOffsets)) {
    FailureOr<Value> scales =
        gatherScales(op, *tiles, padded, schedule, kernels);
    if (failed(scales))
      return failure();
    problem.lhs.scales = *scales;
  }
  problem.offsets = tiles->table;
  problem.scaleOffsets = nullptr;
  return success();
}

void nvfp4::forEachRaggedTile(KernelBuilder &b, KernelOp kernel, Value table,
                              Value out, function_ref<void(TilePlace)> body) {
  const Schedule &schedule = getSchedule(kernel);
  auto [height, width] = getClusterTile(schedule);
  // For all that the host knows, each row is a tile.
  kernel.setTile({{1, width}});

  RowTiles tiles{table, height};
  OpFoldResult size = memref::getMixedSize(b, b.getLoc(), out, 1);
  auto [rows, columns] =
      schedule.orient(schedule.getTileM(), schedule.getTileN());
  b.forEachTile(
      {Value(tiles.countPaddedRows(b)), size}, rows, columns,
      [&](ValueRange padded) {
        RowTile tile = tiles.lookup(b, b.wrap(padded[0]));
        OpFoldResult zero = b.getIndexAttr(0), one = b.getIndexAttr(1);
        // An output that is known to be empty has no valid view.
        Value dest = out;
        if (!llvm::is_contained(cast<MemRefType>(out.getType()).getShape(), 0))
          dest = memref::SubViewOp::create(b, out, {zero, zero},
                                           {Value(tile.end), size}, {one, one});
        body({tile.expert, {tile.row, padded[1]}, padded[0], dest});
      });
}
