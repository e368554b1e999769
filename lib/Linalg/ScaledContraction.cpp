//===- ScaledContraction.cpp - A linalg op seen as an NVFP4 matmul --------===//
//
// Each loop is given a part (batch, row, column or depth) from the factors that
// it indexes. Each factor's dimensions must then be exactly those that its part
// in a matmul calls for, in any order.
//
//===----------------------------------------------------------------------===//

#include "ScaledContraction.h"

#include "nvfp4/Dialect/NVFP4/Format.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::nvfp4;
using linalg::LinalgOp;

/// The index expressions that together make one dimension of a matrix.
using Axis = SmallVector<AffineExpr>;

static bool dependsOn(const Factor &factor, AffineExpr loop) {
  return llvm::any_of(factor.indices, [&](AffineExpr index) {
    return index.isFunctionOfDim(cast<AffineDimExpr>(loop).getPosition());
  });
}

/// Returns what `op`'s body adds to its output, or null.
static Value getTerm(LinalgOp op) {
  Value sum = op.getRegionOutputArgs().front();
  auto add = op.getBlock()
                 ->getTerminator()
                 ->getOperand(0)
                 .getDefiningOp<arith::AddFOp>();
  if (!add || !llvm::is_contained(add->getOperands(), sum))
    return nullptr;
  return add.getLhs() == sum ? add.getRhs() : add.getLhs();
}

/// Finds how `factor` becomes an array with the given non-empty `axes`. It may
/// have further dimensions of size 1.
static std::optional<Arrangement> arrange(const Factor &factor,
                                          ArrayRef<Axis> axes) {
  SmallVector<bool> isPlaced(factor.indices.size());
  SmallVector<SmallVector<int64_t>> dimsOfAxes;
  for (const Axis &axis : axes) {
    if (axis.empty())
      continue;
    SmallVector<int64_t> &dims = dimsOfAxes.emplace_back();
    for (AffineExpr index : axis) {
      const AffineExpr *found = llvm::find(factor.indices, index);
      if (found == factor.indices.end())
        return std::nullopt;
      dims.push_back(found - factor.indices.begin());
      isPlaced[dims.back()] = true;
    }
  }
  for (auto [size, placed] : llvm::zip_equal(factor.shape, isPlaced))
    if (!placed && size != 1)
      return std::nullopt;

  // A unit dimension stays behind its neighbour, and so needs no transpose.
  Arrangement result;
  auto place = [&](int64_t dim) {
    result.groups.back().push_back(result.permutation.size());
    result.permutation.push_back(dim);
  };
  auto placeUnitsFrom = [&](size_t dim) {
    for (; dim < isPlaced.size() && !isPlaced[dim]; ++dim)
      place(dim);
  };
  for (ArrayRef<int64_t> dims : dimsOfAxes) {
    result.groups.emplace_back();
    if (result.permutation.empty())
      placeUnitsFrom(0);
    for (int64_t dim : dims) {
      place(dim);
      placeUnitsFrom(dim + 1);
    }
  }
  return result;
}

/// Returns the size of the last axis, or `ShapedType::kDynamic`.
static int64_t getDepth(const ArrangedFactor &factor) {
  int64_t depth = 1;
  for (int64_t dim : factor.arrangement.groups.back()) {
    int64_t size = factor.shape[factor.arrangement.permutation[dim]];
    if (ShapedType::isDynamic(size))
      return size;
    depth *= size;
  }
  return depth;
}

namespace {
class ContractionMatcher {
public:
  ContractionMatcher(LinalgOp op, Factors factors)
      : op(op), values(std::move(factors.values)),
        scales(std::move(factors.scales)),
        blockSize(
            getFormat(values[0].tensor, scales[0].tensor).valuesPerScale) {}

  LogicalResult match(ScaledContraction &contraction);

private:
  LogicalResult classifyParallelLoops(ArrayRef<AffineExpr> outIndices);
  LogicalResult classifyReductionLoops();
  LogicalResult matchMatrix(StringRef name, unsigned side,
                            ScaledMatrix &matrix);
  LogicalResult checkDepth(const ScaledContraction &contraction);
  int64_t getRange(AffineExpr loop) {
    return op.getStaticLoopRanges()[cast<AffineDimExpr>(loop).getPosition()];
  }

  LinalgOp op;
  /// Once loops are classified, the left operand's come first.
  SmallVector<Factor, 2> values, scales;
  /// The values that share a scale.
  int64_t blockSize;
  Axis batch, rows[2];
  /// Which block a term is in, and where in it.
  Axis block;
  AffineExpr offset;
  /// The only reduction loop, if there is just one.
  AffineExpr flatDepth;
};
} // namespace

LogicalResult
ContractionMatcher::classifyParallelLoops(ArrayRef<AffineExpr> outIndices) {
  for (AffineExpr loop : outIndices) {
    bool left = dependsOn(values[0], loop), right = dependsOn(values[1], loop);
    if (!left && !right)
      return declineToRaise(op) << "no value depends on loop "
                                << cast<AffineDimExpr>(loop).getPosition();
    // The left operand is the one whose rows come first in the output.
    if (!left && rows[0].empty()) {
      std::swap(values[0], values[1]);
      std::swap(left, right);
    }
    (left && right ? batch : rows[right]).push_back(loop);
  }
  if (rows[1].empty())
    return declineToRaise(op) << "each operand needs a dimension of rows that "
                                 "the other lacks, if only of size 1";
  if (!dependsOn(scales[0], rows[0].front()))
    std::swap(scales[0], scales[1]);
  return success();
}

LogicalResult ContractionMatcher::classifyReductionLoops() {
  SmallVector<unsigned> loops;
  op.getReductionDims(loops);
  if (loops.size() == 1) {
    flatDepth = getAffineDimExpr(loops.front(), op.getContext());
    block = {flatDepth.floorDiv(blockSize)};
    offset = flatDepth % blockSize;
    return success();
  }

  Axis unscaled;
  for (unsigned position : loops) {
    AffineExpr loop = getAffineDimExpr(position, op.getContext());
    (dependsOn(scales[0], loop) ? block : unscaled).push_back(loop);
  }
  if (unscaled.size() != 1)
    return declineToRaise(op) << "expected the scales to be constant along 1 "
                                 "reduction loop, but got "
                              << unscaled.size();
  offset = unscaled.front();
  // Any order of the blocks gives the same sum, but this one moves no data.
  llvm::sort(block, [&](AffineExpr x, AffineExpr y) {
    return llvm::find(values[0].indices, x) < llvm::find(values[0].indices, y);
  });

  int64_t size = getRange(offset);
  if (size == blockSize)
    return success();
  return declineToRaise(op)
         << "expected a scale for every " << blockSize
         << " values, but got one for every "
         << (ShapedType::isDynamic(size) ? "?" : std::to_string(size));
}

LogicalResult ContractionMatcher::matchMatrix(StringRef name, unsigned side,
                                              ScaledMatrix &matrix) {
  Axis depth = block;
  depth.push_back(offset);
  if (flatDepth && llvm::is_contained(values[side].indices, flatDepth))
    depth = {flatDepth};

  std::optional<Arrangement> ofScales =
      arrange(scales[side], {batch, rows[side], block});
  if (!ofScales)
    return declineToRaise(op)
           << "expected " << name << " to have a scale for every " << blockSize
           << " values of each row";
  std::optional<Arrangement> ofValues =
      arrange(values[side], {batch, rows[side], depth});
  bool hasWiderBlocks = llvm::any_of(
      llvm::zip(values[side].indices, values[side].shape), [&](auto dim) {
        return flatDepth && std::get<0>(dim) == offset &&
               std::get<1>(dim) != blockSize;
      });
  if (!ofValues || hasWiderBlocks)
    return declineToRaise(op)
           << "the values of " << name << " are not indexed like a matrix";
  matrix = {{values[side], *ofValues}, {scales[side], *ofScales}};

  // Bytes cannot be transposed along the depth, nor atoms be rearranged at all.
  bool isBlocked = cast<ShapedType>(scales[side].tensor.getType()).getRank() !=
                   static_cast<int64_t>(scales[side].shape.size());
  if ((values[side].isDequantized && !llvm::is_sorted(ofValues->permutation)) ||
      (isBlocked && (ofScales->transposes() || ofScales->collapses())))
    return declineToRaise(op) << name
                              << " is dequantized in a layout that differs "
                                 "from the matmul's [batch, rows, K]";
  for (Value scale : {values[side].multiplier, values[side].divisor})
    if (scale && cast<ShapedType>(scale.getType()).getRank() > 0 &&
        (batch.empty() || ofValues->collapses()))
      return declineToRaise(op) << name
                                << " has global scales along something other "
                                   "than the matmul's batch";
  return success();
}

LogicalResult
ContractionMatcher::checkDepth(const ScaledContraction &contraction) {
  // An operand that is indexed by `floordiv` may be larger than the loops need.
  SmallVector<int64_t> depths;
  if (flatDepth)
    depths.push_back(getRange(flatDepth));
  for (const ScaledMatrix *matrix : {&contraction.lhs, &contraction.rhs}) {
    int64_t blocks = getDepth(matrix->scales);
    depths.push_back(getDepth(matrix->values));
    depths.push_back(ShapedType::isDynamic(blocks) ? blocks
                                                   : blocks * blockSize);
  }
  llvm::erase(depths, ShapedType::kDynamic);
  for (int64_t depth : depths) {
    if (depth % blockSize)
      return declineToRaise(op) << "expected a K that is a multiple of "
                                << blockSize << ", but got " << depth;
    if (depth != depths.front())
      return declineToRaise(op)
             << "expected every operand to cover K = " << depths.front()
             << ", but one covers " << depth;
  }
  return success();
}

LogicalResult ContractionMatcher::match(ScaledContraction &contraction) {
  OpOperand *init = op.getDpsInitOperand(0);
  AffineMap map = op.getMatchingIndexingMap(init);
  SmallVector<unsigned> reductions;
  op.getReductionDims(reductions);
  if (!map.isProjectedPermutation() ||
      map.getNumResults() != op.getNumParallelLoops() ||
      llvm::any_of(reductions,
                   [&](unsigned loop) { return map.isFunctionOfDim(loop); }))
    return declineToRaise(op)
           << "the output is not indexed by the parallel loops";

  if (failed(classifyParallelLoops(map.getResults())) ||
      failed(classifyReductionLoops()) ||
      failed(matchMatrix("lhs", 0, contraction.lhs)) ||
      failed(matchMatrix("rhs", 1, contraction.rhs)))
    return failure();
  Factor out{init->get(), llvm::to_vector(op.getShape(init)),
             llvm::to_vector(map.getResults())};
  contraction.result = *arrange(out, {batch, rows[0], rows[1]});
  return checkDepth(contraction);
}

/// Checks that `op` does nothing but add terms to one tensor of `f32`.
static LogicalResult checkIsSum(LinalgOp op) {
  if (!op.hasPureTensorSemantics())
    return declineToRaise(op) << "it is on memrefs; raise before bufferizing";
  if (op->getNumResults() != 1 || !getTerm(op) || !isMemoryEffectFree(op) ||
      !llvm::all_of(*op.getBlock(),
                    [](Operation &x) { return isMemoryEffectFree(&x); }))
    return declineToRaise(op)
           << "its body does not just add a term to one output";
  if (cast<RankedTensorType>(op->getResultTypes()[0]).getEncoding())
    return declineToRaise(op) << "its output has an encoding";
  if (Type type = getTerm(op).getType(); !type.isF32())
    return declineToRaise(op) << "it sums in " << type << ", and not in 'f32'";
  return success();
}

FailureOr<ScaledContraction>
nvfp4::matchScaledContraction(LinalgOp op, FactorFinder &finder) {
  if (failed(checkIsSum(op)))
    return failure();
  FailureOr<Factors> factors = finder.find(op, getTerm(op));
  ScaledContraction contraction;
  if (failed(factors) ||
      failed(ContractionMatcher(op, *factors).match(contraction)))
    return failure();
  return contraction;
}
