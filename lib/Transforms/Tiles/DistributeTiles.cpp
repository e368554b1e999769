//===- DistributeTiles.cpp - Deal tiles to clusters -----------------------===//

#include "nvfp4/Dialect/NVFP4/Format.h"
#include "nvfp4/Transforms/KernelBuilder.h"
#include "nvfp4/Transforms/LoopState.h"
#include "nvfp4/Transforms/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_DISTRIBUTETILESPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

/// Returns the place of tile `number` in a grid of `fast` by `slow` tiles that
/// is walked in bands `band` tiles wide. Tiles that run at the same time then
/// share operands in L2 along both axes.
static std::pair<Int, Int> rasterize(Int number, Int fast, Int slow,
                                     int64_t band) {
  if (band == 0)
    return {number % fast, number / fast};
  Int bandTiles = slow * band;
  Int first = number / bandTiles * band;
  Int width = (fast - first).min(band);
  Int inBand = number % bandTiles;
  return {first + inBand % width, inBand / width};
}

/// Returns the coordinates of tile `number`, given the count along each
/// dimension: the batch if any, M and N.
static SmallVector<Int> locate(Int number, ArrayRef<Int> counts,
                               const Schedule &schedule) {
  SmallVector<Int> place;
  Int rows = counts[counts.size() - 2], columns = counts.back();
  if (counts.size() > 2) {
    place.push_back(number / (rows * columns));
    number = number % (rows * columns);
  }
  if (*schedule.raster == Raster::M) {
    auto [row, column] = rasterize(number, rows, columns, *schedule.rasterBand);
    place.append({row, column});
  } else {
    auto [column, row] = rasterize(number, columns, rows, *schedule.rasterBand);
    place.append({row, column});
  }
  return place;
}

/// Moves the body of `tiles` to a loop over every `clusters`-th tile from
/// `first`. Returns by how many tiles that loop overshoots, which is where the
/// cluster starts in the next problem.
static Value distribute(scf::ForallOp tiles, Value first, Value clusters) {
  KernelBuilder b(tiles);
  ArrayRef<int64_t> steps = tiles.getStaticStep();
  SmallVector<Int> counts;
  Int total = b.index(1);
  for (auto [size, step] : llvm::zip_equal(tiles.getUpperBound(b), steps)) {
    counts.push_back(b.wrap(size).ceilDiv(step));
    total = total * counts.back();
  }
  auto loop = scf::ForOp::create(b, first, total, clusters, first);
  Value overshoot = b.wrap(loop.getResult(0)) - total;

  b.setInsertionPointToStart(loop.getBody());
  Int number = b.wrap(loop.getInductionVar());
  for (auto [origin, place, step] :
       llvm::zip_equal(tiles.getInductionVars(),
                       locate(number, counts, getSchedule(tiles)), steps))
    origin.replaceAllUsesWith(place * step);
  Block *body = tiles.getBody();
  loop.getBody()->getOperations().splice(
      loop.getBody()->end(), body->getOperations(), body->begin(),
      Block::iterator(tiles.getTerminator()));
  scf::YieldOp::create(b, Value(number + clusters));
  return overshoot;
}

/// The host counts tiles in elements of the output, which may be packed.
static SmallVector<int64_t> getHostTile(scf::ForallOp tiles) {
  SmallVector<int64_t> tile(tiles.getStaticStep());
  if (llvm::any_of(collect<StoreOp>(tiles),
                   [](StoreOp store) { return store.getDestScales(); }))
    tile.back() /= kValuesPerByte;
  return tile;
}

static bool isTileGrid(scf::ForallOp tiles) {
  return tiles.getNumResults() == 0 &&
         (tiles.getRank() == 2 || tiles.getRank() == 3) &&
         tiles.getDynamicStep().empty() &&
         areAllConstantIntValue(tiles.getMixedLowerBound(), 0);
}

namespace {
struct DistributeTilesPass
    : nvfp4::impl::DistributeTilesPassBase<DistributeTilesPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    SmallVector<scf::ForallOp> loops = collect<scf::ForallOp>(kernel);
    if (loops.empty())
      return;
    if (loops.size() > 1) {
      kernel.emitOpError() << "expected one 'scf.forall', but got "
                           << loops.size();
      return signalPassFailure();
    }
    scf::ForallOp tiles = loops.front();
    if (!isTileGrid(tiles)) {
      tiles.emitOpError("expected no results, and two or three dimensions that "
                        "start at 0 and have constant steps");
      return signalPassFailure();
    }
    if (!kernel.getTile())
      kernel.setTile(getHostTile(tiles));

    auto role = tiles->getParentOfType<RoleOp>();
    Block *program = role ? role.getBody() : kernel.getBody();
    KernelBuilder b(&program->front());
    int64_t clusterSize = getSchedule(kernel).getClusterSize();
    Value first = b.blockId() / clusterSize;
    Value clusters = b.gridSize() / clusterSize;
    if (failed(carryState(*program, {first}, {tiles},
                          [&](Operation *, const LoopState &state) {
                            return LoopState{
                                distribute(tiles, state[0], clusters)};
                          })))
      return signalPassFailure();
    tiles.erase();
  }
};
} // namespace
