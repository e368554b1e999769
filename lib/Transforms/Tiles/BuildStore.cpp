//===- BuildStore.cpp - The end of a tile's work --------------------------===//

#include "BuildStore.h"
#include "nvfp4/Dialect/NVFP4/MatmulElements.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

static bool variesInTile(const SideInput &side) {
  return side.map.isFunctionOfDim(kRowAxis) ||
         side.map.isFunctionOfDim(kColumnAxis);
}

StoreBuilder::StoreBuilder(KernelBuilder &b, MatmulOpInterface op,
                           const Problem &problem, Value outer)
    : b(b), op(op), problem(problem), outer(outer) {
  for (const OperandShape &operand : problem.getShapes().operands)
    if (operand.kind == OperandKind::GlobalScale)
      preload(operand.value);
  for (const SideInput &side : problem.sideInputs)
    if (!variesInTile(side))
      preload(side.value);
}

void StoreBuilder::preload(Value operand) {
  auto type = cast<MemRefType>(operand.getType());
  SmallVector<Value> indices(type.getRank(), outer);
  numbers[operand] = LLVM::LoadOp::create(b, type.getElementType(),
                                          b.elementPointer(operand, indices));
}

Value StoreBuilder::getFactor(ArrayRef<QuantizedOperand> matrices) {
  return buildGlobalFactor(b, matrices,
                           [&](Value scale) { return numbers.lookup(scale); });
}

/// Gives the store's region its arguments, and returns the `f32` result.
Value StoreBuilder::buildResult(StoreOp store) {
  Block *body = store.getBody();
  SmallVector<Value> arguments;
  for (const QuantizedOperand &rhs : problem.rhs) {
    Value sum = body->addArgument(b.getF32Type(), b.getLoc());
    Value factor = getFactor({problem.lhs, rhs});
    arguments.push_back(factor ? arith::MulFOp::create(b, sum, factor) : sum);
  }
  for (const SideInput &side : problem.sideInputs)
    arguments.push_back(
        variesInTile(side)
            ? body->addArgument(getElementTypeOrSelf(side.value), b.getLoc())
            : numbers.lookup(side.value));
  return buildEpilogue(b, op.getEpilogueBody(), arguments);
}

void StoreBuilder::build(ValueRange accs, Value dest, ValueRange origin,
                         bool transposed, Value partials) {
  Value destScales = problem.out.scales, globalScale;
  if (destScales) {
    globalScale = getFactor(problem.out);
    if (!globalScale)
      globalScale = b.f32(1);
  }
  SmallVector<Value> sideInputs;
  SmallVector<AffineMap> maps;
  for (const SideInput &side :
       llvm::make_filter_range(problem.sideInputs, variesInTile)) {
    sideInputs.push_back(side.value);
    maps.push_back(side.map);
  }
  auto store = StoreOp::create(
      b, accs, dest, origin, /*written=*/nullptr, destScales, globalScale,
      sideInputs, maps.empty() ? nullptr : outer, partials,
      maps.empty() ? nullptr : b.getAffineMapArrayAttr(maps), transposed);

  OpBuilder::InsertionGuard guard(b);
  b.createBlock(&store.getEpilogue());
  Value result = buildResult(store);
  if (Type element = store.getElementType(); element != result.getType())
    result = arith::TruncFOp::create(b, element, result);
  YieldOp::create(b, result);
}
