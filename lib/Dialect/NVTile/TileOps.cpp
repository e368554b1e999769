//===- TileOps.cpp - Verifiers of ops on tiles ----------------------------===//

#include "nvfp4/Dialect/NVFP4/Format.h"
#include "nvfp4/Dialect/NVTile/NVTile.h"

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

static LogicalResult verifyIndexCount(Operation *op, ValueRange indices,
                                      int64_t expected) {
  if (expected < 2)
    return op->emitOpError("expected an operand with rows and columns");
  if (static_cast<int64_t>(indices.size()) == expected)
    return success();
  return op->emitOpError() << "expected " << expected << " indices, but got "
                           << indices.size();
}

template <typename OpTy>
static LogicalResult verifyLoad(OpTy op, ShapedType tile) {
  int64_t atomRank = holdsScales(tile) ? std::size(kAtomShape) : 0;
  return verifyIndexCount(op, op.getIndices(),
                          op.getSource().getType().getRank() - atomRank);
}

LogicalResult LoadOp::verify() { return verifyLoad(*this, getType()); }

LogicalResult AsyncLoadOp::verify() {
  return verifyLoad(*this, getBuffer().getType());
}

template <typename OpTy>
static LogicalResult verifyMma(OpTy op) {
  auto expect = [&](StringRef name, ShapedType type, int64_t rows,
                    int64_t columns) {
    if (type.getShape() == ArrayRef<int64_t>{rows, columns})
      return true;
    op.emitOpError() << "expected " << name << " to be " << rows << "x"
                     << columns << ", but got " << type;
    return false;
  };
  // Fragments no longer have the accumulator's shape.
  ShapedType acc = op.getAcc().getType();
  if (isa<VectorType>(acc))
    return success();
  int64_t m = acc.getDimSize(0), n = acc.getDimSize(1);
  int64_t k = op.getLhs().getType().getDimSize(1);
  if (!op.getRhsScales() &&
      op.getRhs().getType().getElementTypeBitWidth() != 16)
    return op.emitOpError(
        "expected scales for an rhs that is not 16 bits wide");
  // Scales that start inside an atom may reach into one more.
  int64_t scaleRows = llvm::alignTo(n, kAtomRows);
  if (op.getRhsScales() && op.getRhsScaleRow() &&
      op.getRhsScales().getType().getDimSize(0) > scaleRows)
    scaleRows += kAtomRows;
  return success(
      expect("lhs", op.getLhs().getType(), m, k) &&
      expect("lhs_scales", op.getLhsScales().getType(),
             llvm::alignTo(m, kAtomRows), k / kValuesPerScale) &&
      expect("rhs", op.getRhs().getType(), op.getPair() ? n / 2 : n, k) &&
      (!op.getRhsScales() || expect("rhs_scales", op.getRhsScales().getType(),
                                    scaleRows, k / kValuesPerScale)));
}

LogicalResult MmaOp::verify() { return verifyMma(*this); }

LogicalResult AsyncMmaOp::verify() {
  if (!getRhsScales())
    return emitOpError("expected scales for rhs");
  return verifyMma(*this);
}

Type StoreOp::getElementType() {
  return getDestScales() ? Float32Type::get(getContext())
                         : getDest().getType().getElementType();
}

LogicalResult StoreOp::verifyRegions() {
  if (getAccs().empty() || !llvm::all_equal(getAccs().getTypes()))
    return emitOpError() << "expected accumulators of one type";
  size_t sideInputs = getSideInputs().size();
  if (sideInputs != (getSideMaps() ? getSideMaps()->size() : 0))
    return emitOpError("expected a map for each side input");
  size_t arguments = getAccs().size() + sideInputs;
  if (getBody()->getNumArguments() != arguments)
    return emitOpError() << "expected the epilogue to take " << arguments
                         << " arguments, but it takes "
                         << getBody()->getNumArguments();
  Type element = getElementType();
  auto yield = dyn_cast<YieldOp>(getBody()->getTerminator());
  if (!yield || yield.getValue().getType() != element)
    return emitOpError() << "expected the epilogue to yield " << element;
  return verifyIndexCount(*this, getIndices(), getDest().getType().getRank());
}
