//===- Fragments.cpp - Operands that live in registers --------------------===//

#include "nvfp4/Transforms/Fragments.h"
#include "nvfp4/Dialect/NVFP4/Format.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

static Value multiply(KernelBuilder &b, Value vector, double factor) {
  auto type = cast<VectorType>(vector.getType());
  Value factors = arith::ConstantOp::create(
      b, DenseElementsAttr::get(type,
                                b.getFloatAttr(type.getElementType(), factor)));
  return arith::MulFOp::create(b, vector, factors);
}

std::array<Value, 2> nvfp4::decodeScales(KernelBuilder &b, Value bytes,
                                         Type element) {
  // A scale carries as much of the factor that unpacking leaves out as it can
  // without overflowing.
  int bias = APFloat::semanticsMaxExponent(
      cast<FloatType>(element).getFloatSemantics());
  double factor = std::ldexp(1.0, bias - 1) / kDecodeDeficit;
  Value scales =
      UnpackScalesOp::create(b, VectorType::get(2, b.getF16Type()), bytes);
  if (element.isF16()) {
    scales = multiply(b, scales, factor);
  } else {
    scales =
        arith::ExtFOp::create(b, VectorType::get(2, b.getF32Type()), scales);
    scales = arith::TruncFOp::create(b, VectorType::get(2, element),
                                     multiply(b, scales, factor));
  }
  auto repeat = [&](int64_t index) -> Value {
    return b.shuffle(scales, scales,
                     SmallVector<int64_t>(kValuesPerWord, index));
  };
  return {repeat(0), repeat(1)};
}

Value nvfp4::decodeWord(KernelBuilder &b, Value word, Value scale) {
  return arith::MulFOp::create(
      b, UnpackValuesOp::create(b, scale.getType(), word), scale);
}

Value PackedRow::decode(KernelBuilder &b, int64_t word, Type element) const {
  Value scale =
      decodeScales(b, scales, element)[word * kValuesPerWord / kValuesPerScale];
  return decodeWord(b, vector::ExtractOp::create(b, words, word), scale);
}

Int nvfp4::getSwizzledAddress(KernelBuilder &b, Value buffer, Int row,
                              Int byte) {
  constexpr int64_t unitBytes = 16;
  auto tile = cast<MemRefType>(buffer.getType());
  int64_t rowBytes = getSlabRowBytes(tile);
  Int turn = row * rowBytes / kSlabBytes % (rowBytes / unitBytes);
  Int inRow = (byte % rowBytes) ^ (turn * unitBytes);
  Int offset = row * rowBytes + inRow +
               byte / rowBytes * (tile.getDimSize(0) * rowBytes);
  return b.wrap(getAddress(buffer)) + offset.toInteger(32);
}

/// Returns the first `k` that this thread has of the group that starts at `k`.
static Int getOwnDepth(KernelBuilder &b, Int k) {
  return getPlaceInRow(b) * (kWordsPerThread * kValuesPerWord) + k;
}

Value nvfp4::loadWords(KernelBuilder &b, Value buffer, Int row, Int k) {
  return SharedLoadOp::create(
      b, VectorType::get(kWordsPerThread, b.getI32Type()),
      getSwizzledAddress(b, buffer, row, getOwnDepth(b, k) / kValuesPerByte));
}

Value nvfp4::loadScales(KernelBuilder &b, Value buffer, Int row, Int k,
                        Value depth) {
  int64_t blocks = cast<MemRefType>(buffer.getType()).getDimSize(0) / kAtomRows;
  Int ownK = getOwnDepth(b, k);
  Int atom = ownK / kAtomDepth * blocks + row / kAtomRows;
  Int word =
      row % kAtomShape[0] * kAtomShape[1] + row % kAtomRows / kAtomShape[0];
  Int offset = atom * kAtomBytes + word * kAtomShape[2] +
               ownK % kAtomDepth / kValuesPerScale;
  Type i16 = b.getI16Type();
  Value bytes = SharedLoadOp::create(
      b, i16, b.wrap(getAddress(buffer)) + offset.toInteger(32));
  if (!depth)
    return bytes;
  // Padding may be NaN.
  Value some =
      b.select(ownK < depth, b.constant(i16, 0xFF), b.constant(i16, 0));
  return b.select(ownK + kValuesPerScale < depth, b.constant(i16, -1), some) &
         bytes;
}

Value nvfp4::restoreDeficit(KernelBuilder &b, Value vector) {
  return multiply(b, vector, kDecodeDeficit);
}
