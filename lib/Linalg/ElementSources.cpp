//===- ElementSources.cpp - Where a tensor's elements come from -----------===//

#include "ElementSources.h"
#include "nvfp4/Dialect/NVFP4/Format.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::nvfp4;

/// Returns the last value before `step` gives null, and records it in `ends`
/// for each one on the way.
static Value follow(Value value, DenseMap<Value, Value> &ends,
                    function_ref<Value(Value)> step) {
  SmallVector<Value> path;
  // Meanwhile each is its own end, which stops a cycle.
  while (ends.try_emplace(value, value).second) {
    path.push_back(value);
    if (Value next = step(value))
      value = next;
  }
  Value end = ends.lookup(value);
  for (Value passed : path)
    ends[passed] = end;
  return end;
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

/// Steps into an elementwise linalg op, or out of one.
static Value getCopied(Value value) {
  if (linalg::LinalgOp op = getElementwise(value.getDefiningOp()))
    return op.getBlock()->getTerminator()->getOperand(
        cast<OpResult>(value).getResultNumber());
  auto argument = dyn_cast<BlockArgument>(value);
  linalg::LinalgOp op =
      getElementwise(argument ? argument.getOwner()->getParentOp() : nullptr);
  if (!op)
    return nullptr;
  OpOperand *operand = op.getMatchingOpOperand(argument);
  FloatAttr::ValueType splat(0.0);
  if (!op.isScalar(operand) &&
      !op.getMatchingIndexingMap(operand).isIdentity() &&
      !matchPattern(operand->get(), m_ConstantFloat(&splat)))
    return nullptr;
  return operand->get();
}

/// Also steps over the ops that keep each element's sign.
static Value getSameSigns(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<arith::ExtFOp, arith::TruncFOp, tensor::CastOp,
                      tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                      tensor::ExtractSliceOp>(op))
    return op->getOperand(0);
  return getCopied(value);
}

static bool clearsSigns(Value source) {
  if (source.getDefiningOp<math::AbsFOp>())
    return true;
  Attribute constant;
  if (!matchPattern(source, m_Constant(&constant)))
    return false;
  if (auto scalar = dyn_cast<FloatAttr>(constant))
    return !scalar.getValue().isNegative();
  if (auto dense = dyn_cast<DenseFPElementsAttr>(constant))
    return dense.isSplat() ? !dense.getSplatValue<APFloat>().isNegative()
                           : llvm::none_of(dense, [](const APFloat &x) {
                               return x.isNegative();
                             });
  auto resource = dyn_cast<DenseResourceElementsAttr>(constant);
  return resource && isScaleType(resource.getElementType()) &&
         !resource.getData().empty() &&
         llvm::none_of(resource.getData(), [](char x) { return x & 0x80; });
}

Value ElementSources::find(Value value) {
  return follow(value, elementSources, getCopied);
}

bool ElementSources::isNonNegative(Value scales) {
  Value source = follow(scales, signSources, getSameSigns);
  auto [entry, isNew] = nonNegative.try_emplace(source);
  if (isNew)
    entry->second = clearsSigns(source);
  return entry->second;
}
