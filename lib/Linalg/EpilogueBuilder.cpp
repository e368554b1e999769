//===- EpilogueBuilder.cpp - From ops on tensors to one on scalars --------===//

#include "EpilogueBuilder.h"
#include "Utils.h"

#include "nvfp4/Dialect/NVFP4/MatmulElements.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::nvfp4;
using linalg::LinalgOp;

EpilogueBuilder::EpilogueBuilder(ArrayRef<Product> products,
                                 const SetVector<Operation *> &consumers)
    : products(products), consumers(consumers),
      b(products.front().op->getLoc(), products.front().op->getContext()) {
  b.setInsertionPointToEnd(&region.emplaceBlock());
  for (Product product : products)
    for (int64_t sum = 0; sum < product.op.getNumProducts(); ++sum)
      getBody().addArgument(b.getF32Type(), b.getLoc());
}

template <typename... Parts>
Value EpilogueBuilder::decline(const Parts &...parts) {
  reason.clear();
  llvm::raw_string_ostream os(reason);
  (os << ... << parts);
  return nullptr;
}

LogicalResult EpilogueBuilder::build(Value result, bool isStored) {
  auto type = cast<ShapedType>(result.getType());
  auto productType =
      cast<ShapedType>(products.front().getLast()->getResultTypes()[0]);
  SmallVector<AffineExpr> indices;
  for (auto [dim, size] : llvm::enumerate(type.getShape())) {
    bool isUnit = size == 1 && type.getRank() == productType.getRank() &&
                  productType.getDimSize(dim) == 1;
    indices.push_back(isUnit ? b.getAffineConstantExpr(0)
                             : b.getAffineDimExpr(dim));
  }
  origin = AffineMap::get(type.getRank(), 0, indices, b.getContext());

  Value element;
  if (failed(verifyCompatibleShape(type, productType)))
    decline("the result has another shape than the product");
  else if (!isOutputType(type.getElementType()))
    decline("a matmul cannot write '", type.getElementType(), "'");
  else
    element = translate(result, origin);
  if (!element)
    return failure();

  auto rounding = element.getDefiningOp<arith::TruncFOp>();
  if (isStored && rounding && rounding.getIn().getType().isF32())
    element = rounding.getIn();
  EpilogueYieldOp::create(b, createExtension(b, element));
  eraseUnused();

  if (llvm::any_of(getBody().getArguments(), std::mem_fn(&Value::use_empty)))
    decline("the result does not depend on the product");
  else if (sides.size() > kMaxSideInputs)
    decline("it needs ", sides.size(), " side inputs, and the limit is ",
            kMaxSideInputs);
  else
    return success();
  return failure();
}

void EpilogueBuilder::eraseUnused() {
  Block &body = getBody();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (op.use_empty() && !isa<EpilogueYieldOp>(op))
      op.erase();
  unsigned sums = body.getNumArguments() - sides.size();
  for (unsigned side : llvm::reverse(llvm::seq<unsigned>(sides.size()))) {
    if (!body.getArgument(sums + side).use_empty())
      continue;
    body.eraseArgument(sums + side);
    sides.erase(sides.begin() + side);
  }
}

Value EpilogueBuilder::translate(Value value, AffineMap position) {
  if (Value known = translated.lookup({value, position}))
    return known;
  Value element = isa<TensorType>(value.getType())
                      ? translateTensor(value, position)
                      : translateScalar(value, position);
  return translated[{value, position}] = element;
}

/// An op that does not depend on the products is computed again for each of
/// their elements, unless that would read more memory while the op remains.
/// What follows another matmul is left for that one to absorb.
static bool isWorthInlining(Operation *op) {
  if (!isElementwise(op) || !findProductsBefore(op).empty())
    return false;
  auto linalgOp = dyn_cast<LinalgOp>(op);
  return (linalgOp ? linalgOp.getNumDpsInputs() : op->getNumOperands()) <= 1 ||
         llvm::all_equal(getReaders(op));
}

Value EpilogueBuilder::translateTensor(Value tensor, AffineMap position) {
  Operation *op = tensor.getDefiningOp();
  for (auto [number, product] : llvm::enumerate(products))
    if (op == product.getLast())
      return translateProduct(number, position);
  if (consumers.contains(op))
    return translateResult(cast<OpResult>(tensor), position);

  SplatElementsAttr splat;
  Type type = getElementTypeOrSelf(tensor);
  if (matchPattern(tensor, m_Constant(&splat)) && type.isSignlessIntOrFloat()) {
    auto constant =
        arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>());
    if (isEpilogueOp(constant))
      return constant;
  }
  if (op && isWorthInlining(op))
    if (Value element = translateResult(cast<OpResult>(tensor), position))
      return element;
  return addSideInput(tensor, position);
}

Value EpilogueBuilder::translateProduct(unsigned number, AffineMap position) {
  if (position != origin)
    return decline("the product is transposed or broadcast");
  MatmulOpInterface op = products[number].op;
  auto arguments = llvm::to_vector_of<Value>(
      getBody().getArguments().slice(number, op.getNumProducts()));
  for (const SideInput &input : products[number].getProblem().sideInputs)
    arguments.push_back(addArgument({input}));
  Value element = buildEpilogue(b, op.getEpilogueBody(), arguments);
  return createRounding(b, element, getElementTypeOrSelf(op->getResult(0)));
}

Value EpilogueBuilder::translateResult(OpResult result, AffineMap position) {
  Operation *op = result.getOwner();
  if (auto cast = dyn_cast<tensor::CastOp>(op))
    return translate(cast.getSource(), position);
  auto linalgOp = dyn_cast<LinalgOp>(op);
  if (!linalgOp)
    return translateArithmetic(result, position);
  AffineMap toLoops =
      inversePermutation(linalgOp.getIndexingMapMatchingResult(result));
  return translate(linalgOp.getBlock()->getTerminator()->getOperand(
                       result.getResultNumber()),
                   toLoops.compose(position));
}

Value EpilogueBuilder::translateScalar(Value scalar, AffineMap position) {
  if (auto extract = scalar.getDefiningOp<tensor::ExtractOp>()) {
    SmallVector<AffineExpr> indices;
    for (Value index : extract.getIndices()) {
      std::optional<int64_t> constant = getConstantIntValue(index);
      if (!constant)
        return decline("'tensor.extract' has an index that is not constant");
      indices.push_back(b.getAffineConstantExpr(*constant));
    }
    return translate(
        extract.getTensor(),
        AffineMap::get(origin.getNumDims(), 0, indices, b.getContext()));
  }
  if (auto result = dyn_cast<OpResult>(scalar))
    return translateArithmetic(result, position);

  auto argument = cast<BlockArgument>(scalar);
  auto linalgOp = dyn_cast<LinalgOp>(argument.getOwner()->getParentOp());
  if (!linalgOp || linalgOp->isProperAncestor(products.front().op))
    return decline("a scalar is in host memory, which no kernel can read; pass "
                   "it as a tensor of rank 0");
  OpOperand *operand = linalgOp.getMatchingOpOperand(argument);
  return translate(operand->get(),
                   linalgOp.getMatchingIndexingMap(operand).compose(position));
}

Value EpilogueBuilder::translateArithmetic(OpResult result,
                                           AffineMap position) {
  Operation *op = result.getOwner();
  auto refuse = [&] {
    return decline("an epilogue cannot hold '", op->getName(),
                   "' with a result of '", getElementTypeOrSelf(result), "'");
  };
  if (!op->hasTrait<OpTrait::Elementwise>() && !isa<arith::ConstantOp>(op))
    return refuse();
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    if (!operands.emplace_back(translate(operand, position)))
      return nullptr;
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  for (Value element : copy->getResults())
    if (auto tensor = dyn_cast<TensorType>(element.getType()))
      element.setType(tensor.getElementType());
  return isEpilogueOp(copy) ? copy->getResult(result.getResultNumber())
                            : refuse();
}

Value EpilogueBuilder::addSideInput(Value tensor, AffineMap position) {
  auto type = cast<RankedTensorType>(tensor.getType());
  if (!isOutputType(type.getElementType()) || type.getEncoding())
    return decline("a side input is '", type,
                   "', and not a plain tensor of 'f16', 'bf16' or 'f32'");

  // Each axis of the matmul is a run of indices, which must be here whole.
  auto isConstant = llvm::IsaPred<AffineConstantExpr>;
  auto indices =
      llvm::filter_to_vector(position.getResults(), std::not_fn(isConstant));
  SmallVector<ReassociationIndices> dimensions =
      products.front().getDimensionGroups();
  SmallVector<SmallVector<AffineExpr>> runs(kNumSideAxes - dimensions.size());
  for (const ReassociationIndices &group : dimensions)
    runs.push_back(llvm::filter_to_vector(
        origin.getResults().slice(group.front(), group.size()),
        std::not_fn(isConstant)));

  Side side{{tensor, {}}, position};
  SmallVector<unsigned> axes;
  for (ArrayRef<AffineExpr> rest = indices; !rest.empty();) {
    auto *run = llvm::find_if(runs, [&](ArrayRef<AffineExpr> run) {
      return !run.empty() && rest.take_front(run.size()) == run;
    });
    if (run == runs.end())
      return decline("a side input, '", type,
                     "', is not indexed by whole batches, rows and columns");
    int64_t first = indices.size() - rest.size();
    side.groups.push_back(
        llvm::to_vector<2>(llvm::seq<int64_t>(first, first + run->size())));
    axes.push_back(run - runs.begin());
    rest = rest.drop_front(run->size());
    run->clear();
  }
  side.input.map =
      AffineMap::getMultiDimMapWithTargets(kNumSideAxes, axes, b.getContext());
  return addArgument(side);
}

Value EpilogueBuilder::addArgument(const Side &side) {
  sides.push_back(side);
  return getBody().addArgument(getElementTypeOrSelf(side.input.value),
                               side.input.value.getLoc());
}

bool EpilogueBuilder::hasUniformSideInputs() const {
  return llvm::none_of(sides, [](const Side &side) {
    return side.input.map.isFunctionOfDim(kRowAxis) ||
           side.input.map.isFunctionOfDim(kColumnAxis);
  });
}

/// Drops the dimensions whose index is a constant.
static Value slice(ImplicitLocOpBuilder &b, Value tensor, AffineMap position) {
  if (llvm::none_of(position.getResults(), llvm::IsaPred<AffineConstantExpr>))
    return tensor;
  auto type = cast<RankedTensorType>(tensor.getType());
  SmallVector<OpFoldResult> offsets(type.getRank(), b.getIndexAttr(0)),
      steps(type.getRank(), b.getIndexAttr(1)), sizes = steps;
  SmallVector<int64_t> shape;
  for (auto [dim, index] : llvm::enumerate(position.getResults())) {
    if (auto constant = dyn_cast<AffineConstantExpr>(index)) {
      offsets[dim] = b.getIndexAttr(constant.getValue());
      continue;
    }
    sizes[dim] = tensor::getMixedSize(b, b.getLoc(), tensor, dim);
    shape.push_back(type.getDimSize(dim));
  }
  return tensor::ExtractSliceOp::create(b, type.clone(shape), tensor, offsets,
                                        sizes, steps);
}

SmallVector<SideInput, 0>
EpilogueBuilder::createSideInputs(ImplicitLocOpBuilder &at) const {
  return llvm::map_to_vector<0>(sides, [&](const Side &side) -> SideInput {
    if (!side.position)
      return side.input;
    Value view = slice(at, side.input.value, side.position);
    if (cast<ShapedType>(view.getType()).getRank() !=
        side.input.map.getNumResults())
      view = tensor::CollapseShapeOp::create(at, view, side.groups);
    return {view, side.input.map};
  });
}
