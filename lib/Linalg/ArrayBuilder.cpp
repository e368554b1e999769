//===- ArrayBuilder.cpp - Builds linalg ops on tensors or memrefs ---------===//

#include "ArrayBuilder.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::nvfp4;

ArrayBuilder::ArrayBuilder(Operation *op)
    : ImplicitLocOpBuilder(op->getLoc(), op) {
  if (op->getNumOperands() > 0)
    bufferType = dyn_cast<MemRefType>(op->getOperand(0).getType());
}

SmallVector<OpFoldResult> ArrayBuilder::getSizes(Value array) {
  return bufferType ? memref::getMixedSizes(*this, getLoc(), array)
                    : tensor::getMixedSizes(*this, getLoc(), array);
}

Value ArrayBuilder::createTemporary(ArrayRef<OpFoldResult> sizes,
                                    Type elementType) {
  if (!bufferType)
    return tensor::EmptyOp::create(*this, sizes, elementType);
  return allocations.emplace_back(memref::AllocOp::create(
      *this, sizes, elementType, bufferType.getMemorySpace()));
}

Value ArrayBuilder::createFilled(ArrayRef<OpFoldResult> sizes, Value element) {
  Value out = createTemporary(sizes, element.getType());
  return getOutputs(linalg::FillOp::create(*this, element, out)).front();
}

void ArrayBuilder::freeTemporaries() {
  for (Value allocation : std::exchange(allocations, {}))
    memref::DeallocOp::create(*this, allocation);
}

Value ArrayBuilder::compute(ValueRange inputs, Value out,
                            ArrayRef<SmallVector<AffineExpr, 4>> indices,
                            Body body) {
  SmallVector<AffineMap> maps =
      AffineMap::inferFromExprList(indices, getContext());
  SmallVector<utils::IteratorType> loops;
  for (unsigned loop : llvm::seq(maps.back().getNumDims()))
    loops.push_back(maps.back().isFunctionOfDim(loop)
                        ? utils::IteratorType::parallel
                        : utils::IteratorType::reduction);
  auto generic = linalg::GenericOp::create(
      *this, getResultTypes(out), inputs, out, maps, loops,
      [&](OpBuilder &builder, Location loc, ValueRange elements) {
        ImplicitLocOpBuilder inner(loc, builder);
        linalg::YieldOp::create(inner, body(inner, elements));
      });
  return getOutputs(generic).front();
}

Value ArrayBuilder::generate(Value out, Body body) {
  int64_t rank = cast<ShapedType>(out.getType()).getRank();
  SmallVector<AffineExpr, 4> identity(
      getMultiDimIdentityMap(rank).getResults());
  return compute({}, out, identity,
                 [&](ImplicitLocOpBuilder &inner, ValueRange old) {
                   SmallVector<Value> arguments;
                   for (int64_t dim = 0; dim < rank; ++dim)
                     arguments.push_back(linalg::IndexOp::create(inner, dim));
                   arguments.push_back(old.front());
                   return body(inner, arguments);
                 });
}

SmallVector<Type, 2> ArrayBuilder::getResultTypes(ValueRange outs) {
  return llvm::filter_to_vector<2>(outs.getTypes(), llvm::IsaPred<TensorType>);
}

SmallVector<Value, 2> ArrayBuilder::getOutputs(Operation *op) {
  if (op->getNumResults() > 0)
    return ValueRange(op->getResults());
  return cast<DestinationStyleOpInterface>(op).getDpsInits();
}

Value nvfp4::readElement(ImplicitLocOpBuilder &b, Value array,
                         ValueRange indices) {
  if (isa<TensorType>(array.getType()))
    return tensor::ExtractOp::create(b, array, indices);
  return memref::LoadOp::create(b, array, indices);
}
