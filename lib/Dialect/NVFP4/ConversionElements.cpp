//===- ConversionElements.cpp - What each conversion computes -------------===//
//
// Narrow floats are decoded with integer arithmetic, because few targets lower
// `arith.extf` from them.
//
//===----------------------------------------------------------------------===//

#include "nvfp4/Dialect/NVFP4/Conversions.h"
#include "nvfp4/Dialect/NVFP4/Format.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nvfp4;

namespace {
/// An integer or index, with unsigned operators that emit `arith` ops.
struct Integer {
  Integer constant(int64_t number) const {
    return {b, arith::ConstantOp::create(
                   b, b.getIntegerAttr(value.getType(), number))};
  }
  template <typename OpTy>
  Integer apply(Integer other) const {
    return {b, OpTy::create(b, value, other.value)};
  }
  Value compare(arith::CmpIPredicate predicate, Value other) const {
    return arith::CmpIOp::create(b, predicate, value, other);
  }

  Integer operator+(Integer x) const { return apply<arith::AddIOp>(x); }
  Integer operator<<(Integer x) const { return apply<arith::ShLIOp>(x); }
  Integer operator+(int64_t x) const { return *this + constant(x); }
  Integer operator*(int64_t x) const {
    return apply<arith::MulIOp>(constant(x));
  }
  Integer operator/(int64_t x) const {
    return apply<arith::DivUIOp>(constant(x));
  }
  Integer operator%(int64_t x) const {
    return apply<arith::RemUIOp>(constant(x));
  }
  Value operator==(int64_t x) const {
    return compare(arith::CmpIPredicate::eq, constant(x));
  }
  operator Value() const { return value; }

  ImplicitLocOpBuilder &b;
  Value value;
};
} // namespace

static constexpr int64_t kNibble = 16;
static constexpr int64_t kAtomLanes = kAtomShape[0];
static constexpr int64_t kAtomBlocks = kAtomDepth / kValuesPerScale;

/// Returns `indices` with its last `count` entries replaced by `tail`.
static SmallVector<Value> replaceLast(ValueRange indices, unsigned count,
                                      ArrayRef<Value> tail) {
  SmallVector<Value> result(indices.drop_back(count));
  llvm::append_range(result, tail);
  return result;
}

static Value buildFloat(ImplicitLocOpBuilder &b, float number) {
  return arith::ConstantOp::create(b, b.getF32FloatAttr(number));
}

/// Returns the `f32` value of a sign bit, an exponent and a fraction, taking
/// no code to be infinite or NaN.
static Value decodeFloat(Integer byte, int exponentBits, int fractionBits) {
  ImplicitLocOpBuilder &b = byte.b;
  int64_t one = 1 << fractionBits, signBit = one << exponentBits;
  Integer code{b, arith::ExtUIOp::create(b, b.getI32Type(), byte)};
  Integer exponent = code % signBit / one, fraction = code % one;

  // Count in halves of the least subnormal, so that every value is an integer.
  Value isSubnormal = exponent == 0, subnormal = fraction * 2;
  Value normal = (fraction + one) << exponent;
  Value units = arith::UIToFPOp::create(
      b, b.getF32Type(),
      arith::SelectOp::create(b, isSubnormal, subnormal, normal));
  int bias = (1 << (exponentBits - 1)) - 1;
  float unit = std::ldexp(1.0F, -bias - fractionBits);
  Value isPositive = code / signBit == 0;
  Value positive = buildFloat(b, unit), negative = buildFloat(b, -unit);
  return arith::MulFOp::create(
      b, units, arith::SelectOp::create(b, isPositive, positive, negative));
}

static Value decodeScale(Integer byte) {
  Value number = decodeFloat(byte, /*exponentBits=*/4, /*fractionBits=*/3);
  Integer code{byte.b,
               arith::ExtUIOp::create(byte.b, byte.b.getI32Type(), byte)};
  Value isNaN = code % 0x80 == 0x7F;
  return arith::SelectOp::create(byte.b, isNaN, buildFloat(byte.b, NAN),
                                 number);
}

/// Reads the code of the value at `indices` from the bytes that hold it.
static Integer readPacked(ImplicitLocOpBuilder &b, Value packed,
                          ValueRange indices, ElementReader &reader) {
  Integer k{b, indices.back()};
  Integer byte{b, reader.readByte(
                      packed, replaceLast(indices, 1, {k / kValuesPerByte}))};
  Value isEven = k % kValuesPerByte == 0, low = byte % kNibble,
        high = byte / kNibble;
  return {b, arith::SelectOp::create(b, isEven, low, high)};
}

Value PackOp::buildElement(ImplicitLocOpBuilder &b, ValueRange indices,
                           ElementReader &reader) {
  auto read = [&](Integer k) {
    return Integer{b,
                   reader.readByte(getSource(), replaceLast(indices, 1, {k}))};
  };
  Integer even = Integer{b, indices.back()} * kValuesPerByte;
  Integer low = read(even) % kNibble;
  return low + read(even + 1) * kNibble;
}

Value UnpackOp::buildElement(ImplicitLocOpBuilder &b, ValueRange indices,
                             ElementReader &reader) {
  Value code = arith::TruncIOp::create(
      b, b.getI4Type(), readPacked(b, getSource(), indices, reader));
  return arith::BitcastOp::create(b, getElementTypeOrSelf(getOut()), code);
}

Value BlockScalesOp::buildElement(ImplicitLocOpBuilder &b, ValueRange indices,
                                  ElementReader &reader) {
  constexpr unsigned kBlockedRank = 2 + std::size(kAtomShape);
  int64_t rowDim = indices.size() - kBlockedRank;
  auto at = [&](unsigned dim) { return Integer{b, indices[rowDim + dim]}; };
  Integer firstRow = at(0) * kAtomRows;
  Integer row = firstRow + at(3) * kAtomLanes + at(2);
  Integer column = at(1) * kAtomBlocks + at(4);

  // Padding reads the first element, which exists if the output has any.
  Value hasRow = row.compare(arith::CmpIPredicate::ult,
                             reader.getSize(getSource(), rowDim));
  Value hasColumn = column.compare(arith::CmpIPredicate::ult,
                                   reader.getSize(getSource(), rowDim + 1));
  Value exists = arith::AndIOp::create(b, hasRow, hasColumn);
  auto orZero = [&](Integer x) -> Value {
    return arith::SelectOp::create(b, exists, x, x.constant(0));
  };
  Value byte =
      reader.readByte(getSource(), replaceLast(indices, kBlockedRank,
                                               {orZero(row), orZero(column)}));
  return arith::BitcastOp::create(b, getElementTypeOrSelf(getOut()),
                                  orZero({b, byte}));
}

Value DequantizeOp::buildElement(ImplicitLocOpBuilder &b, ValueRange indices,
                                 ElementReader &reader) {
  Integer row{b, indices[indices.size() - 2]};
  Integer column = Integer{b, indices.back()} / kValuesPerScale;
  SmallVector<Value> scaleIndices =
      areBlocked(getScales(), getValues())
          ? replaceLast(indices, 2,
                        {row / kAtomRows, column / kAtomBlocks,
                         row % kAtomLanes, row % kAtomRows / kAtomLanes,
                         column % kAtomBlocks})
          : replaceLast(indices, 1, {column});
  Value scale = decodeScale({b, reader.readByte(getScales(), scaleIndices)});
  Value value = decodeFloat(readPacked(b, getValues(), indices, reader),
                            /*exponentBits=*/2, /*fractionBits=*/1);
  Value product = arith::MulFOp::create(b, value, scale);
  Type type = getElementTypeOrSelf(getOut());
  return type.isF32() ? product : arith::TruncFOp::create(b, type, product);
}
