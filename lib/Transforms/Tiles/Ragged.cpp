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
  if (problem.zeroesOtherRows && failed(zeroOtherRows(op, schedule, kernels)))
    return failure();
  FailureOr<RowTiles> tiles =
      RowTiles::plan(op, getClusterTile(schedule)[0], schedule, kernels);
  if (failed(tiles))
    return failure();
  // tcgen05 takes whole atoms of scales, so they must start where tiles do.
  // Widening takes those of the whole matrix.
  bool padded = !schedule.target->needsWidening();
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

static Value getFirstRows(KernelBuilder &b, Value matrix, Value rows) {
  // A matrix that is known to be empty has no valid view.
  if (llvm::is_contained(cast<MemRefType>(matrix.getType()).getShape(), 0))
    return matrix;
  OpFoldResult zero = b.getIndexAttr(0), one = b.getIndexAttr(1);
  OpFoldResult columns = memref::getMixedSize(b, b.getLoc(), matrix, 1);
  return memref::SubViewOp::create(b, matrix, {zero, zero}, {rows, columns},
                                   {one, one});
}

void nvfp4::forEachRaggedTile(KernelBuilder &b, KernelOp kernel,
                              const Problem &problem, OpFoldResult columns,
                              function_ref<void(const TilePlace &)> body) {
  const Schedule &schedule = getSchedule(kernel);
  auto [height, width] = getClusterTile(schedule);
  // For all that the host knows, each row is a tile.
  kernel.setTile({{1, width / problem.out.getValuesPerElement()}});

  RowTiles tiles{problem.offsets, height};
  std::array<int64_t, 2> steps =
      schedule.orient(schedule.getTileM(), schedule.getTileN());
  Value paddedRows = tiles.countPaddedRows(b);
  b.forEachTile({paddedRows, columns}, steps[0], steps[1],
                [&](ValueRange padded) {
                  RowTile tile = tiles.lookup(b, b.wrap(padded[0]));
                  body({tile.expert,
                        {tile.row, padded[1]},
                        padded[0],
                        getFirstRows(b, problem.out.values, tile.end)});
                });
}
