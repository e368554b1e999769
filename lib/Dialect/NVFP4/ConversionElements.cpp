//===- ConversionElements.cpp - What each conversion computes -------------===//
//
// Narrow floats are decoded and encoded with integer arithmetic, because few
// targets lower `arith.extf` from them, or `arith.truncf` with ties to even.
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
  Integer operator-(Integer x) const { return apply<arith::SubIOp>(x); }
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
static constexpr unsigned kBlockedRank = 2 + std::size(kAtomShape);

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

static Integer getBits(ImplicitLocOpBuilder &b, Value number) {
  return {b, arith::BitcastOp::create(b, b.getI32Type(), number)};
}

/// Returns the byte of the number of `format` that is nearest to `magnitude`,
/// an `f32` that is neither negative nor NaN. Ties go to the even code.
static Integer encodeFloat(ImplicitLocOpBuilder &b, Value magnitude,
                           const llvm::fltSemantics &format) {
  constexpr int kWideFractionBits = 23;
  int fractionBits = static_cast<int>(APFloat::semanticsPrecision(format)) - 1;
  magnitude = arith::MinimumFOp::create(
      b, magnitude,
      buildFloat(b, APFloat::getLargest(format).convertToFloat()));
  Value leastNormal =
      buildFloat(b, APFloat::getSmallestNormalized(format).convertToFloat());
  auto getExponent = [&](Value x) {
    return getBits(b, x) / (1 << kWideFractionBits);
  };
  Integer exponent =
      getExponent(arith::MaximumFOp::create(b, magnitude, leastNormal));

  // Added to a power of two whose last place is the format's spacing, the
  // magnitude is rounded, and lands in the low bits.
  Integer power = (exponent + (kWideFractionBits - fractionBits)) *
                  (1 << kWideFractionBits);
  Value sum = arith::AddFOp::create(
      b, magnitude, arith::BitcastOp::create(b, b.getF32Type(), power));
  Integer binades = exponent - getExponent(leastNormal);
  Integer units = getBits(b, sum) - power;
  return {b, arith::TruncIOp::create(b, b.getI8Type(),
                                     units + binades * (1 << fractionBits))};
}

static Value readFactor(Value factor, ValueRange indices,
                        ElementReader &reader) {
  if (!factor)
    return nullptr;
  return reader.read(
      factor, indices.take_front(cast<ShapedType>(factor.getType()).getRank()));
}

Value QuantizeOp::readGlobalScale(ImplicitLocOpBuilder &b, ValueRange indices,
                                  ElementReader &reader) {
  Value multiplier = readFactor(getMultiplier(), indices, reader);
  return buildGlobalScale(b, multiplier,
                          readFactor(getDivisor(), indices, reader));
}

GlobalFactor DequantizeOp::readGlobalFactor(ImplicitLocOpBuilder &b,
                                            ValueRange indices,
                                            ElementReader &reader) {
  Value multiplier = readFactor(getMultiplier(), indices, reader);
  Value divisor = readFactor(getDivisor(), indices, reader);
  // The reciprocal of a normal divisor is within the range of `f32`.
  if (divisor && !multiplier)
    return {b, buildGlobalScale(b, multiplier, divisor), {}};
  return {b, multiplier, divisor};
}

SmallVector<Value> nvfp4::locateScale(ImplicitLocOpBuilder &b, Value scales,
                                      ValueRange indices) {
  if (cast<ShapedType>(scales.getType()).getShape().size() == indices.size())
    return indices;
  Integer row{b, indices[indices.size() - 2]}, block{b, indices.back()};
  return replaceLast(indices, 2,
                     {row / kAtomRows, block / kAtomBlocks, row % kAtomLanes,
                      row % kAtomRows / kAtomLanes, block % kAtomBlocks});
}

/// Returns the element at `indices` of blocked scales. It is zero outside
/// `rows` by `blocks`, and otherwise the byte that `getScale` gives for the
/// batch, row and block.
static Value buildBlockedScale(ImplicitLocOpBuilder &b, ValueRange indices,
                               Value rows, Value blocks,
                               function_ref<Value(ValueRange)> getScale) {
  auto at = [&](unsigned dim) {
    return Integer{b, indices.take_back(kBlockedRank)[dim]};
  };
  Integer firstRow = at(0) * kAtomRows;
  Integer row = firstRow + at(3) * kAtomLanes + at(2);
  Integer block = at(1) * kAtomBlocks + at(4);

  // Padding reads the first block, which exists if the output has any element.
  Value hasRow = row.compare(arith::CmpIPredicate::ult, rows);
  Value hasBlock = block.compare(arith::CmpIPredicate::ult, blocks);
  Value exists = arith::AndIOp::create(b, hasRow, hasBlock);
  auto orZero = [&](Integer x) -> Value {
    return arith::SelectOp::create(b, exists, x, x.constant(0));
  };
  return orZero({b, getScale(replaceLast(indices, kBlockedRank,
                                         {orZero(row), orZero(block)}))});
}

/// Reads the code of the value at `indices` from the bytes that hold it.
static Integer readPacked(ImplicitLocOpBuilder &b, Value packed,
                          ValueRange indices, ElementReader &reader) {
  Integer k{b, indices.back()};
  Integer byte{
      b, reader.read(packed, replaceLast(indices, 1, {k / kValuesPerByte}))};
  Value isEven = k % kValuesPerByte == 0, low = byte % kNibble,
        high = byte / kNibble;
  return {b, arith::SelectOp::create(b, isEven, low, high)};
}

Value PackOp::buildElement(ImplicitLocOpBuilder &b, unsigned /*output*/,
                           ValueRange indices, ElementReader &reader) {
  auto read = [&](Integer k) {
    return Integer{b, reader.read(getSource(), replaceLast(indices, 1, {k}))};
  };
  Integer even = Integer{b, indices.back()} * kValuesPerByte;
  Integer low = read(even) % kNibble;
  return low + read(even + 1) * kNibble;
}

Value UnpackOp::buildElement(ImplicitLocOpBuilder &b, unsigned /*output*/,
                             ValueRange indices, ElementReader &reader) {
  Value code = arith::TruncIOp::create(
      b, b.getI4Type(), readPacked(b, getSource(), indices, reader));
  return arith::BitcastOp::create(b, getElementTypeOrSelf(getOut()), code);
}

Value BlockScalesOp::buildElement(ImplicitLocOpBuilder &b, unsigned /*output*/,
                                  ValueRange indices, ElementReader &reader) {
  int64_t rowDim = indices.size() - kBlockedRank;
  Value rows = reader.getSize(getSource(), rowDim);
  Value byte = buildBlockedScale(
      b, indices, rows, reader.getSize(getSource(), rowDim + 1),
      [&](ValueRange place) { return reader.read(getSource(), place); });
  return arith::BitcastOp::create(b, getElementTypeOrSelf(getOut()), byte);
}

Value DequantizeOp::buildElement(ImplicitLocOpBuilder &b, unsigned /*output*/,
                                 ValueRange indices, ElementReader &reader) {
  Integer block = Integer{b, indices.back()} / kValuesPerScale;
  SmallVector<Value> scaleIndices =
      locateScale(b, getScales(), replaceLast(indices, 1, {block}));
  Value scale = decodeScale({b, reader.read(getScales(), scaleIndices)});
  Value value = decodeFloat(readPacked(b, getValues(), indices, reader),
                            /*exponentBits=*/2, /*fractionBits=*/1);
  Value product = arith::MulFOp::create(b, value, scale);
  product = readGlobalFactor(b, indices, reader).apply(b, product);
  Type type = getElementTypeOrSelf(getOut());
  return type.isF32() ? product : arith::TruncFOp::create(b, type, product);
}

namespace {
/// Follows the recipe of one `nvfp4.quantize`, in one row.
class Recipe {
public:
  Recipe(ImplicitLocOpBuilder &b, QuantizeOp op, ValueRange row,
         ElementReader &reader)
      : b(b), source(op.getSource()), reader(reader),
        global(op.readGlobalScale(b, row, reader)) {}

  /// `place` is the batch, the row and the block.
  Integer buildScale(ValueRange place) {
    Integer first = Integer{b, place.back()} * kValuesPerScale;
    Value peak = buildFloat(b, 0);
    for (int64_t k : llvm::seq(kValuesPerScale))
      peak = arith::MaximumFOp::create(b, peak,
                                       getMagnitude(read(place, first + k)));
    Value wanted = arith::DivFOp::create(
        b, peak, arith::MulFOp::create(b, buildFloat(b, 6), global));
    Integer byte = encodeFloat(b, wanted, APFloat::Float8E4M3FN());
    Value isNaN = arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, wanted,
                                        arith::SubFOp::create(b, peak, peak));
    return {b, arith::SelectOp::create(b, isNaN, byte.constant(0x7F), byte)};
  }

  /// `place` is the batch, the row and the byte.
  Value buildValues(ValueRange place) {
    Integer even = Integer{b, place.back()} * kValuesPerByte;
    Value scale = decodeScale(
        buildScale(replaceLast(place, 1, {even / kValuesPerScale})));
    Value step = arith::MulFOp::create(b, scale, global);
    auto encode = [&](Integer k) {
      Value x = read(place, k);
      Value ratio = arith::DivFOp::create(b, getMagnitude(x), step);
      Integer code = encodeFloat(b, ratio, APFloat::Float4E2M1FN());
      Integer sign{b, arith::TruncIOp::create(b, b.getI8Type(),
                                              getBits(b, x) / kSignBit)};
      return code + sign * (kNibble / 2);
    };
    Integer low = encode(even);
    Integer byte = low + encode(even + 1) * kNibble;
    Value hasStep = arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, step,
                                          buildFloat(b, 0));
    return arith::SelectOp::create(b, hasStep, byte, byte.constant(0));
  }

private:
  static constexpr int64_t kSignBit = INT32_MIN;

  Value read(ValueRange place, Value k) {
    Value x = reader.read(source, replaceLast(place, 1, {k}));
    return x.getType().isF32() ? x
                               : arith::ExtFOp::create(b, b.getF32Type(), x);
  }

  Value getMagnitude(Value x) {
    return arith::BitcastOp::create(b, b.getF32Type(),
                                    getBits(b, x) % kSignBit);
  }

  ImplicitLocOpBuilder &b;
  Value source;
  ElementReader &reader;
  Value global;
};
} // namespace

Value QuantizeOp::buildElement(ImplicitLocOpBuilder &b, unsigned output,
                               ValueRange indices, ElementReader &reader) {
  if (output == 0)
    return Recipe(b, *this, indices, reader).buildValues(indices);

  Type type = getElementTypeOrSelf(getScales());
  auto buildScale = [&](ValueRange place) -> Value {
    return Recipe(b, *this, place, reader).buildScale(place);
  };
  if (!areBlocked(getScales(), getSource()))
    return arith::BitcastOp::create(b, type, buildScale(indices));
  int64_t rowDim = indices.size() - kBlockedRank;
  Value rows = reader.getSize(getSource(), rowDim);
  Integer depth{b, reader.getSize(getSource(), rowDim + 1)};
  return arith::BitcastOp::create(
      b, type,
      buildBlockedScale(b, indices, rows, depth / kValuesPerScale, buildScale));
}
