//===- TensorCore.cpp - The arithmetic of one MMA instruction -------------===//

#include "TensorCore.h"

#include "Float.h"
#include "NVFP4Mma.h"
#include "Simd.h"

#include <algorithm>
#include <cmath>
#include <vector>

using namespace nvfp4::sim;

/// Bits kept below the largest exponent when the terms are single products.
static constexpr int productFractionBits = 25;
/// Terms are never aligned to a lower exponent than this.
static constexpr int lowestExponent = -133;

static FloatFormat formatOf(MmaElement element) {
  using namespace formats;
  static constexpr FloatFormat table[] = {tf32, f16,  bf16, e4m3, e5m2,
                                          e2m3, e3m2, e2m1, e2m1};
  return table[static_cast<unsigned>(element)];
}

static unsigned depthOf(MmaElement element) {
  if (element == MmaElement::PackedE2M1)
    return 64;
  return mmaRowBytes / std::bit_ceil((formatOf(element).width() + 7) / 8);
}

static uint32_t elementBits(MmaElement element, const uint8_t *row,
                            unsigned k) {
  unsigned width = formatOf(element).width();
  unsigned bit = k * width;
  if (element == MmaElement::TF32)
    bit = k * 32 + 32 - width;
  else if (width < 8 && element != MmaElement::PackedE2M1)
    bit = k / 16 * 128 + k % 16 * width;
  uint32_t word = 0;
  for (unsigned byte = (bit + width - 1) / 8 + 1; byte-- > bit / 8;)
    word = word << 8 | row[byte];
  return word >> bit % 8;
}

namespace {
/// An operand's scaled values, and the exponents that they add to a term's.
/// Both are indexed by k * rows + row.
struct DecodedOperand {
  std::vector<double> values;
  std::vector<int32_t> exponents;

  DecodedOperand(const Mma &mma, const MmaOperand &operand, unsigned rows);
};
} // namespace

DecodedOperand::DecodedOperand(const Mma &mma, const MmaOperand &operand,
                               unsigned rows) {
  FloatFormat format = formatOf(operand.element);
  unsigned depth = depthOf(operand.element);
  values.resize(depth * rows);
  exponents.resize(depth * rows);
  for (unsigned row = 0; row < rows; ++row) {
    for (unsigned k = 0; k < depth; ++k) {
      uint32_t bits =
          elementBits(operand.element, operand.rows + row * mmaRowBytes, k);
      double value = format.decode(bits);
      int exponent = 0;
      if (operand.element != MmaElement::PackedE2M1)
        exponent = value == 0 ? noExponent : format.exponent(bits);
      if (mma.scale == MmaScale::UE8M0) {
        uint8_t scale =
            operand.scales[row * mmaScaleBytes + k * mma.scalesPerRow / depth];
        value *= decodeUE8M0(scale);
        exponent += scale - 127;
      }
      values[k * rows + row] = operand.negate ? -value : value;
      exponents[k * rows + row] = exponent;
    }
  }
}

static uint32_t roundSum(double sum, MmaAccumulator accumulator) {
  bool half = accumulator == MmaAccumulator::F16;
  // A sum beyond the range of f32 is infinite, although others are truncated.
  bool truncate = !half && std::abs(sum) < powerOfTwo(128);
  FloatFormat format = half ? formats::f16 : formats::f32;
  uint32_t bits =
      format.encode(sum, truncate ? Rounding::Zero : Rounding::NearestEven);
  return bits == format.signBit() ? 0 : bits;
}

/// Computes row `i` of D, with `TermSize` products in each term.
template <unsigned TermSize, int FractionBits>
[[gnu::always_inline]] static inline void
accumulateRow(const Mma &mma, const DecodedOperand &a, const DecodedOperand &b,
              unsigned i) {
  const unsigned m = mma.m, n = mma.n, depth = a.values.size() / m;
  uint32_t *d = mma.d + i * mma.dStride;
  const FloatFormat format =
      mma.accumulator == MmaAccumulator::F16 ? formats::f16 : formats::f32;
  double units[mmaMaxColumns], toUnits[mmaMaxColumns];
  int32_t exponents[mmaMaxColumns];

  for (unsigned j = 0; j < n; ++j) {
    units[j] = mma.accumulate ? format.decode(d[j]) : 0;
    exponents[j] = units[j] == 0 ? lowestExponent : format.exponent(d[j]);
  }
  for (unsigned k = 0; k < depth; k += TermSize)
    for (unsigned j = 0; j < n; ++j)
      exponents[j] = std::max(exponents[j],
                              a.exponents[k * m + i] + b.exponents[k * n + j]);
  for (unsigned j = 0; j < n; ++j) {
    toUnits[j] = powerOfTwo(FractionBits - exponents[j]);
    units[j] = std::trunc(units[j] * toUnits[j]);
  }
  for (size_t first = 0; first < depth; first += TermSize) {
    for (size_t j = 0; j < n; ++j) {
      double term = 0;
      for (size_t k = first; k < first + TermSize; ++k)
        term += a.values[k * m + i] * b.values[k * n + j];
      units[j] += std::trunc(term * toUnits[j]);
    }
  }
  for (unsigned j = 0; j < n; ++j)
    d[j] = roundSum(units[j] * powerOfTwo(exponents[j] - FractionBits),
                    mma.accumulator);
}

static void multiplyAccumulateIntegers(const Mma &mma) {
  auto at = [](const MmaOperand &operand, unsigned row, unsigned k) {
    uint8_t byte = operand.rows[row * mmaRowBytes + k];
    return operand.element == MmaElement::S8 ? int(int8_t(byte)) : int(byte);
  };
  for (unsigned i = 0; i < mma.m; ++i) {
    for (unsigned j = 0; j < mma.n; ++j) {
      uint32_t &d = mma.d[i * mma.dStride + j];
      int64_t sum = mma.accumulate ? int32_t(d) : 0;
      for (unsigned k = 0; k < mmaRowBytes; ++k)
        sum += at(mma.a, i, k) * at(mma.b, j, k);
      if (mma.accumulator == MmaAccumulator::SaturatedS32)
        sum = std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX);
      d = sum;
    }
  }
}

void nvfp4::sim::multiplyAccumulate(const Mma &mma) {
  if (mma.scale == MmaScale::UE4M3)
    return multiplyAccumulateNVFP4(mma);
  if (mma.a.element >= MmaElement::U8)
    return multiplyAccumulateIntegers(mma);
  DecodedOperand a(mma, mma.a, mma.m), b(mma, mma.b, mma.n);
  runVectorized([&] {
    for (unsigned i = 0; i < mma.m; ++i) {
      if (mma.a.element == MmaElement::PackedE2M1)
        accumulateRow<fp4BlockSize, fp4FractionBits>(mma, a, b, i);
      else
        accumulateRow<1, productFractionBits>(mma, a, b, i);
    }
  });
}
