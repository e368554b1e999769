//===- Factors.cpp - The factors of a contraction's terms -----------------===//

#include "Factors.h"

#include "nvfp4/Dialect/NVFP4/Conversions.h"
#include "nvfp4/Dialect/NVFP4/Format.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::nvfp4;
using linalg::LinalgOp;

InFlightDiagnostic nvfp4::declineToRaise(LinalgOp op) {
  return mlir::emitRemark(op.getLoc(), "not raised to nvfp4.matmul: ");
}

/// Returns `op` if it computes each element of its results on its own.
static LinalgOp getPointwise(Operation *op) {
  auto linalgOp = dyn_cast_or_null<LinalgOp>(op);
  return linalgOp && linalgOp.isAllParallelLoops() ? linalgOp : nullptr;
}

bool nvfp4::readsFP4(LinalgOp op) {
  SetVector<Value> sources(llvm::from_range, op.getDpsInputs());
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *producer = sources[i].getDefiningOp();
    if (isa<Float4E2M1FNType>(getElementTypeOrSelf(sources[i])) ||
        isa_and_nonnull<DequantizeOp>(producer))
      return true;
    if (producer &&
        (getPointwise(producer) || producer->hasTrait<OpTrait::Elementwise>() ||
         isa<arith::ScalingExtFOp, tensor::CollapseShapeOp,
             tensor::ExpandShapeOp>(producer)))
      sources.insert_range(producer->getOperands());
  }
  return false;
}

namespace {
/// Where in the program a value is seen from. For a tensor, `indices` names an
/// element. For a scalar in the body of `scope`, it gives that op's loops.
struct Position {
  LinalgOp scope;
  ArrayRef<AffineExpr> indices;
};

class FactorFinder {
public:
  explicit FactorFinder(LinalgOp root) : root(root) {}

  /// Adds the factors of `value`.
  LogicalResult visit(Value value, Position position);

  Factors factors;

private:
  LogicalResult visitArithmetic(Operation *op, Position position);
  LogicalResult visitTensor(Value tensor, ArrayRef<AffineExpr> indices);
  void addDequantized(DequantizeOp op, ArrayRef<AffineExpr> indices);
  std::optional<SmallVector<AffineExpr>>
  splitIndices(tensor::CollapseShapeOp op, ArrayRef<AffineExpr> indices);

  LinalgOp root;
};
} // namespace

static bool isStorageType(Type type) {
  return isa<Float4E2M1FNType, Float8E4M3FNType>(getElementTypeOrSelf(type));
}

static SmallVector<AffineExpr> evaluate(AffineMap map,
                                        ArrayRef<AffineExpr> at) {
  return llvm::map_to_vector(map.getResults(),
                             [&](AffineExpr x) { return x.replaceDims(at); });
}

LogicalResult FactorFinder::visit(Value value, Position position) {
  if (factors.values.size() + factors.scales.size() > 4)
    return declineToRaise(root) << "a term has more than four factors";
  if (isa<RankedTensorType>(value.getType()))
    return visitTensor(value, position.indices);

  LinalgOp scope = position.scope;
  if (value.getParentBlock() == scope.getBlock()) {
    if (Operation *op = value.getDefiningOp())
      return visitArithmetic(op, position);
    OpOperand *operand = scope.getMatchingOpOperand(cast<BlockArgument>(value));
    if (scope == root && root.isDpsInit(operand))
      return declineToRaise(root) << "a term depends on the sum so far";
    if (!scope.isScalar(operand))
      return visit(operand->get(),
                   {scope, evaluate(scope.getMatchingIndexingMap(operand),
                                    position.indices)});
  }
  return declineToRaise(root)
         << "a term has a scalar factor; multiply the result by it instead";
}

LogicalResult FactorFinder::visitArithmetic(Operation *op, Position position) {
  if (!isa<arith::MulFOp, arith::ExtFOp, arith::TruncFOp, arith::ScalingExtFOp>(
          op))
    return declineToRaise(root) << "a term is computed by '" << op->getName()
                                << "', and is not a plain product";
  if (auto scaling = dyn_cast<arith::ScalingExtFOp>(op)) {
    Type type = getElementTypeOrSelf(scaling.getScale());
    if (!isa<Float8E4M3FNType>(type))
      return declineToRaise(root)
             << "'arith.scaling_extf' takes a scale of type " << type
             << " to be a power of two; NVFP4 scales are 'f8E4M3FN'";
  }

  size_t values = factors.values.size(), scales = factors.scales.size();
  for (Value operand : op->getOperands())
    if (failed(visit(operand, position)))
      return failure();

  // One value times one scale has 6 significant bits, and a whole term has 12.
  bool isShort =
      factors.values.size() <= values + 1 &&
      factors.scales.size() <= scales + 1 &&
      llvm::none_of(ArrayRef(factors.values).drop_front(values),
                    [](const Factor &x) { return x.multiplier || x.divisor; });
  Type type = getElementTypeOrSelf(op->getResult(0));
  if (isa<arith::ExtFOp>(op) && type.getIntOrFloatBitWidth() >= 16)
    return success();
  if (type.isF32() || type.isF64() ||
      (isShort && (type.isF16() || type.isBF16())))
    return success();
  return declineToRaise(root)
         << "'" << op->getName() << "' rounds a term to " << type;
}

/// Undoes a collapse of (block, position in the block) into the depth.
std::optional<SmallVector<AffineExpr>>
FactorFinder::splitIndices(tensor::CollapseShapeOp op,
                           ArrayRef<AffineExpr> indices) {
  SmallVector<AffineExpr> split;
  for (auto [index, group] :
       llvm::zip_equal(indices, op.getReassociationIndices())) {
    if (group.size() == 1) {
      split.push_back(index);
      continue;
    }
    auto loop = dyn_cast<AffineDimExpr>(index);
    int64_t block = op.getSrcType().getDimSize(group.back());
    if (group.size() != 2 || block < 1 || !loop ||
        root.getIteratorTypesArray()[loop.getPosition()] !=
            utils::IteratorType::reduction)
      return std::nullopt;
    split.append({index.floorDiv(block), index % block});
  }
  if (static_cast<int64_t>(split.size()) != op.getSrcType().getRank())
    return std::nullopt;
  return split;
}

void FactorFinder::addDequantized(DequantizeOp op,
                                  ArrayRef<AffineExpr> indices) {
  auto type = cast<ShapedType>(op.getOut().getType());
  Factor factor{op.getValues(), llvm::to_vector(type.getShape()),
                llvm::to_vector(indices), /*isDequantized=*/true};
  factors.values.push_back(factor);
  factors.values.back().multiplier = op.getMultiplier();
  factors.values.back().divisor = op.getDivisor();
  factor.tensor = op.getScales();
  factor.indices.back() = indices.back().floorDiv(kValuesPerScale);
  if (ShapedType::isStatic(factor.shape.back()))
    factor.shape.back() /= kValuesPerScale;
  factors.scales.push_back(factor);
}

LogicalResult FactorFinder::visitTensor(Value tensor,
                                        ArrayRef<AffineExpr> indices) {
  auto type = cast<RankedTensorType>(tensor.getType());
  if (type.getEncoding())
    return declineToRaise(root) << "a factor's " << type << " has an encoding";
  Operation *producer = tensor.getDefiningOp();
  if (auto dequantize = dyn_cast_or_null<DequantizeOp>(producer)) {
    if ((dequantize.getMultiplier() || dequantize.getDivisor()) &&
        !type.getElementType().isF32())
      return declineToRaise(root) << "'nvfp4.dequantize' has a global scale, "
                                     "and so rounds a term to "
                                  << type.getElementType();
    addDequantized(dequantize, indices);
    return success();
  }
  if (auto collapse = dyn_cast_or_null<tensor::CollapseShapeOp>(producer))
    if (auto split = splitIndices(collapse, indices))
      return visitTensor(collapse.getSrc(), *split);

  // Values and scales are followed through copies only, such as broadcasts.
  if (LinalgOp op = getPointwise(producer)) {
    unsigned number = cast<OpResult>(tensor).getResultNumber();
    AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(number));
    Value element = op.getBlock()->getTerminator()->getOperand(number);
    auto copied = dyn_cast<BlockArgument>(element);
    bool isCopy = copied && copied.getOwner() == op.getBlock() &&
                  !op.isScalar(op.getMatchingOpOperand(copied));
    if (map.isPermutation() && (isCopy || !isStorageType(type)))
      return visit(element, {op, evaluate(inversePermutation(map), indices)});
  }

  if (isStorageType(type)) {
    auto &list = isa<Float4E2M1FNType>(type.getElementType()) ? factors.values
                                                              : factors.scales;
    list.push_back(
        {tensor, llvm::to_vector(type.getShape()), llvm::to_vector(indices)});
    return success();
  }
  if (producer &&
      isa_and_nonnull<arith::ArithDialect>(producer->getDialect()) &&
      producer->getNumOperands() > 0)
    return visitArithmetic(producer, {nullptr, indices});
  return declineToRaise(root)
         << "a factor comes from a " << type
         << "; NVFP4 has 'f4E2M1FN' values and 'f8E4M3FN' scales";
}

FailureOr<Factors> nvfp4::findFactors(LinalgOp op, Value term) {
  FactorFinder finder(op);
  AffineMap loops =
      AffineMap::getMultiDimIdentityMap(op.getNumLoops(), op.getContext());
  if (failed(finder.visit(term, {op, loops.getResults()})))
    return failure();
  const Factors &factors = finder.factors;
  if (factors.values.size() != 2 || factors.scales.size() != 2)
    return LogicalResult(
        declineToRaise(op)
        << "expected a term to be 2 values times 2 scales, but got "
        << factors.values.size() << " and " << factors.scales.size());
  return factors;
}
