//===- ConversionOps.cpp - Shapes and effects of conversions --------------===//

#include "nvfp4/Dialect/NVFP4/Conversions.h"
#include "nvfp4/Dialect/NVFP4/Format.h"

using namespace mlir;
using namespace mlir::nvfp4;

#include "nvfp4/Dialect/NVFP4/ConversionInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "nvfp4/Dialect/NVFP4/ConversionOps.cpp.inc"

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

static ShapedType getShapedType(Value value) {
  return cast<ShapedType>(value.getType());
}

/// The shape of an operand with one element for every `values` along K.
static AffineMap getRowMajorShape(Value like, int64_t values) {
  unsigned rank = getShapedType(like).getRank();
  SmallVector<AffineExpr> sizes(
      AffineMap::getMultiDimIdentityMap(rank, like.getContext()).getResults());
  sizes.back() = sizes.back().floorDiv(values);
  return AffineMap::get(rank, 0, sizes, like.getContext());
}

/// The shape of the blocked scales of a matrix with the rank of `like`.
static AffineMap getBlockedShape(Value like) {
  AffineMap matrix = getRowMajorShape(like, 1);
  SmallVector<AffineExpr> sizes(matrix.getResults());
  AffineExpr depth = sizes.pop_back_val(), rows = sizes.pop_back_val();
  sizes.append({rows.ceilDiv(kAtomRows), depth.ceilDiv(kAtomDepth)});
  llvm::append_range(sizes,
                     getAffineConstantExprs(kAtomShape, like.getContext()));
  return AffineMap::get(matrix.getNumDims(), 0, sizes, like.getContext());
}

/// Returns the sizes of the array of values, where some operand fixes them.
static SmallVector<int64_t> inferExtents(const ConversionShapes &shapes) {
  SmallVector<int64_t> extents(shapes.operands[0].shape.getNumDims(),
                               ShapedType::kDynamic);
  for (const ConversionShapes::Operand &operand :
       llvm::reverse(shapes.operands))
    for (auto [size, formula] :
         llvm::zip_equal(getShapedType(operand.value).getShape(),
                         operand.shape.getResults())) {
      AffineExpr extent = formula;
      int64_t divisor = 1;
      if (formula.getKind() == AffineExprKind::FloorDiv) {
        auto quotient = cast<AffineBinaryOpExpr>(formula);
        extent = quotient.getLHS();
        divisor = cast<AffineConstantExpr>(quotient.getRHS()).getValue();
      }
      auto dim = dyn_cast<AffineDimExpr>(extent);
      if (dim && ShapedType::isStatic(size))
        extents[dim.getPosition()] = size * divisor;
    }
  return extents;
}

static LogicalResult verifyTypes(Operation *op,
                                 const ConversionShapes &shapes) {
  bool onTensors = isa<TensorType>(op->getOperand(0).getType());
  for (auto [name, value, shape, isWritten] : shapes.operands) {
    ShapedType type = getShapedType(value);
    if (isa<TensorType>(type) != onTensors)
      return op->emitOpError() << "expected " << name << " to be a "
                               << (onTensors ? "tensor" : "memref")
                               << " like the first operand, but got " << type;
    if (type.getRank() != shape.getNumResults())
      return op->emitOpError()
             << "expected " << name << " to have rank " << shape.getNumResults()
             << ", but got " << type.getRank();
    if (llvm::any_of(type.getShape(),
                     [](int64_t size) { return size > kMaxSize; }))
      return op->emitOpError()
             << "expected " << name << " to have sizes of at most " << kMaxSize
             << ", but got " << type;
  }
  return success();
}

static LogicalResult verifyShapes(Operation *op,
                                  const ConversionShapes &shapes) {
  if (failed(verifyTypes(op, shapes)))
    return failure();

  SmallVector<int64_t> extents = inferExtents(shapes);
  int64_t depth = extents.back();
  if (ShapedType::isStatic(depth) && depth % shapes.depthMultiple)
    return op->emitOpError()
           << "expected a K that is a multiple of " << shapes.depthMultiple
           << ", but got K = " << depth;

  SmallVector<AffineExpr> known;
  for (auto [dim, extent] : llvm::enumerate(extents))
    known.push_back(ShapedType::isDynamic(extent)
                        ? getAffineDimExpr(dim, op->getContext())
                        : getAffineConstantExpr(extent, op->getContext()));
  for (auto [name, value, shape, isWritten] : shapes.operands)
    for (auto [dim, size, formula] :
         llvm::enumerate(getShapedType(value).getShape(), shape.getResults())) {
      auto expected = dyn_cast<AffineConstantExpr>(formula.replaceDims(known));
      if (expected && ShapedType::isStatic(size) && size != expected.getValue())
        return op->emitOpError()
               << "expected " << name << " to have size " << expected.getValue()
               << " in dimension " << dim << ", but got " << size;
    }
  return success();
}

static LogicalResult verifyIsMatrix(Operation *op, StringRef name,
                                    Value value) {
  if (getShapedType(value).getRank() >= 2)
    return success();
  return op->emitOpError() << "expected " << name
                           << " to have rank 2 or more, but got "
                           << value.getType();
}

static void getConversionEffects(DestinationStyleOpInterface op,
                                 Effects &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (op.isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

//===----------------------------------------------------------------------===//
// PackOp and UnpackOp
//===----------------------------------------------------------------------===//

ConversionShapes PackOp::getShapes() {
  return {{{"ins", getSource(), getRowMajorShape(getSource(), 1)},
           {"outs", getOut(), getRowMajorShape(getSource(), kValuesPerByte),
            /*isWritten=*/true}},
          kValuesPerByte};
}

LogicalResult PackOp::verify() { return verifyShapes(*this, getShapes()); }

void PackOp::getEffects(Effects &effects) {
  getConversionEffects(*this, effects);
}

ConversionShapes UnpackOp::getShapes() {
  return {{{"ins", getSource(), getRowMajorShape(getSource(), kValuesPerByte)},
           {"outs", getOut(), getRowMajorShape(getSource(), 1),
            /*isWritten=*/true}},
          kValuesPerByte};
}

LogicalResult UnpackOp::verify() { return verifyShapes(*this, getShapes()); }

void UnpackOp::getEffects(Effects &effects) {
  getConversionEffects(*this, effects);
}

//===----------------------------------------------------------------------===//
// BlockScalesOp
//===----------------------------------------------------------------------===//

ConversionShapes BlockScalesOp::getShapes() {
  return {
      {{"ins", getSource(), getRowMajorShape(getSource(), kValuesPerScale)},
       {"outs", getOut(), getBlockedShape(getSource()), /*isWritten=*/true}},
      kValuesPerScale};
}

LogicalResult BlockScalesOp::verify() {
  if (failed(verifyIsMatrix(*this, "ins", getSource())))
    return failure();
  return verifyShapes(*this, getShapes());
}

void BlockScalesOp::getEffects(Effects &effects) {
  getConversionEffects(*this, effects);
}

//===----------------------------------------------------------------------===//
// DequantizeOp and QuantizeOp
//===----------------------------------------------------------------------===//

static AffineMap getScalesShape(Value scales, Value matrix) {
  return areBlocked(scales, matrix) ? getBlockedShape(matrix)
                                    : getRowMajorShape(matrix, kValuesPerScale);
}

/// Adds the multiplier and the divisor that `op` has. Each is one number, or
/// one for each matrix of the batch.
template <typename OpTy>
static void addGlobalScales(OpTy op, ConversionShapes &shapes) {
  AffineMap matrix = getRowMajorShape(shapes.operands.front().value, 1);
  auto add = [&](StringRef name, Value factor) {
    if (!factor)
      return;
    bool isShared = getShapedType(factor).getRank() == 0;
    unsigned rank = isShared ? 0 : matrix.getNumResults() - 2;
    shapes.operands.push_back({name, factor, matrix.getSliceMap(0, rank)});
  };
  add("multiplier", op.getMultiplier());
  add("divisor", op.getDivisor());
}

ConversionShapes DequantizeOp::getShapes() {
  Value values = getValues();
  ConversionShapes shapes{
      {{"values", values, getRowMajorShape(values, kValuesPerByte)},
       {"scales", getScales(), getScalesShape(getScales(), values)}},
      kValuesPerScale};
  addGlobalScales(*this, shapes);
  shapes.operands.push_back(
      {"outs", getOut(), getRowMajorShape(values, 1), /*isWritten=*/true});
  return shapes;
}

LogicalResult DequantizeOp::verify() {
  if (failed(verifyIsMatrix(*this, "values", getValues())))
    return failure();
  return verifyShapes(*this, getShapes());
}

void DequantizeOp::getEffects(Effects &effects) {
  getConversionEffects(*this, effects);
}

ConversionShapes QuantizeOp::getShapes() {
  Value source = getSource();
  ConversionShapes shapes{{{"ins", source, getRowMajorShape(source, 1)}},
                          kValuesPerScale};
  addGlobalScales(*this, shapes);
  shapes.operands.append(
      {{"outs values", getValues(), getRowMajorShape(source, kValuesPerByte),
        /*isWritten=*/true},
       {"outs scales", getScales(), getScalesShape(getScales(), source),
        /*isWritten=*/true}});
  return shapes;
}

LogicalResult QuantizeOp::verify() {
  if (failed(verifyIsMatrix(*this, "ins", getSource())))
    return failure();
  return verifyShapes(*this, getShapes());
}

void QuantizeOp::getEffects(Effects &effects) {
  getConversionEffects(*this, effects);
}
