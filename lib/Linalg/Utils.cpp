//===- Utils.cpp - Helpers for rewriting programs on tensors --------------===//

#include "Utils.h"

#include "nvfp4/Dialect/NVFP4/Conversions.h"
#include "nvfp4/Dialect/NVFP4/Format.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::nvfp4;

bool nvfp4::isOutputType(Type type) {
  return isa<Float16Type, BFloat16Type, Float32Type>(type);
}

Value nvfp4::createEmptyLike(ImplicitLocOpBuilder &b, Value like,
                             Type elementType) {
  return tensor::EmptyOp::create(b, tensor::getMixedSizes(b, b.getLoc(), like),
                                 elementType);
}

/// Creates a conversion whose output has the sizes of `source`, but for the
/// last. That is `depth` of the one in `source`.
template <typename OpTy>
static Value createConversion(ImplicitLocOpBuilder &b, Value source,
                              Type elementType, AffineExpr depth) {
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), source);
  sizes.back() =
      affine::makeComposedFoldedAffineApply(b, b.getLoc(), depth, sizes.back());
  Value out = tensor::EmptyOp::create(b, sizes, elementType);
  return OpTy::create(b, out.getType(), source, out, /*stream=*/Value())
      .getResult();
}

Value nvfp4::createPack(ImplicitLocOpBuilder &b, Value values) {
  return createConversion<PackOp>(
      b, values, b.getI8Type(),
      b.getAffineSymbolExpr(0).floorDiv(kValuesPerByte));
}

Value nvfp4::createUnpack(ImplicitLocOpBuilder &b, Value packed) {
  return createConversion<UnpackOp>(b, packed, b.getType<Float4E2M1FNType>(),
                                    b.getAffineSymbolExpr(0) * kValuesPerByte);
}

Value nvfp4::createExtension(ImplicitLocOpBuilder &b, Value number) {
  return number.getType().isF32()
             ? number
             : arith::ExtFOp::create(b, b.getF32Type(), number);
}

Value nvfp4::createRounding(ImplicitLocOpBuilder &b, Value number, Type type) {
  return type.isF32() ? number : arith::TruncFOp::create(b, type, number);
}

/// Returns `op` if its loops are the dimensions of its outputs.
static linalg::LinalgOp getElementwise(Operation *op) {
  auto linalgOp = dyn_cast_or_null<linalg::LinalgOp>(op);
  if (!linalgOp || !linalgOp.hasPureTensorSemantics() ||
      !linalgOp.isAllParallelLoops())
    return nullptr;
  for (OpOperand &out : linalgOp.getDpsInitsMutable())
    if (!linalgOp.getMatchingIndexingMap(&out).isIdentity())
      return nullptr;
  return linalgOp;
}

Value nvfp4::findElementSource(Value value) {
  while (true) {
    if (linalg::LinalgOp op = getElementwise(value.getDefiningOp())) {
      value = op.getBlock()->getTerminator()->getOperand(
          cast<OpResult>(value).getResultNumber());
      continue;
    }
    auto argument = dyn_cast<BlockArgument>(value);
    linalg::LinalgOp op =
        getElementwise(argument ? argument.getOwner()->getParentOp() : nullptr);
    if (!op)
      return value;
    OpOperand *operand = op.getMatchingOpOperand(argument);
    FloatAttr::ValueType splat(0.0);
    if (!op.isScalar(operand) &&
        !op.getMatchingIndexingMap(operand).isIdentity() &&
        !matchPattern(operand->get(), m_ConstantFloat(&splat)))
      return value;
    value = operand->get();
  }
}

static bool isSizeQuery(Operation *op) {
  auto dim = dyn_cast<tensor::DimOp>(op);
  if (!dim)
    return false;
  std::optional<int64_t> index = dim.getConstantIndex();
  auto type = dyn_cast<RankedTensorType>(dim.getSource().getType());
  return index && type && *index >= 0 && *index < type.getRank();
}

SmallVector<Operation *> nvfp4::getReaders(Operation *op) {
  return llvm::filter_to_vector(op->getUsers(), std::not_fn(isSizeQuery));
}

/// Answers the size queries on `op`'s results from its operands.
static LogicalResult detachSizeQueries(Operation *op) {
  if (op->use_empty())
    return success();
  ImplicitLocOpBuilder b(op->getLoc(), op);
  if (auto styled = dyn_cast<DestinationStyleOpInterface>(op)) {
    op->replaceAllUsesWith(styled.getDpsInits());
    return success();
  }
  if (op->hasTrait<OpTrait::Elementwise>() &&
      isa<RankedTensorType>(op->getOperand(0).getType())) {
    op->getResult(0).replaceAllUsesWith(op->getOperand(0));
    return success(op->use_empty());
  }
  ReifiedRankedShapedTypeDims shapes;
  if (failed(reifyResultShapes(b, op, shapes)))
    return failure();
  for (auto [result, shape] : llvm::zip_equal(op->getResults(), shapes))
    result.replaceAllUsesWith(tensor::EmptyOp::create(b, shape, b.getI8Type()));
  return success();
}

void nvfp4::eraseUnread(ArrayRef<Operation *> ops,
                        function_ref<void(Operation *)> notify) {
  SetVector<Operation *> worklist(ops.begin(), ops.end());
  while (!worklist.empty()) {
    Operation *op = worklist.pop_back_val();
    if (!wouldOpBeTriviallyDead(op) || !getReaders(op).empty() ||
        (isa<tensor::EmptyOp>(op) && !op->use_empty()) ||
        failed(detachSizeQueries(op)))
      continue;
    for (Value operand : op->getOperands())
      if (Operation *producer = operand.getDefiningOp())
        worklist.insert(producer);
    if (notify)
      notify(op);
    op->erase();
  }
}
