//===- Float.cpp - Floating-point formats narrower than double ------------===//

#include "Float.h"

#include <algorithm>
#include <cmath>

namespace nvfp4::sim {

/// What to add to `magnitude` so that dropping its low `shift` bits rounds it.
static uint64_t roundingBias(uint64_t magnitude, int shift, Rounding rounding,
                             bool negative) {
  uint64_t half = uint64_t(1) << (shift - 1);
  if (rounding == Rounding::NearestEven)
    return half - 1 + (magnitude >> shift & 1);
  if (rounding == Rounding::NearestAway)
    return half;
  return rounding == (negative ? Rounding::Down : Rounding::Up) ? 2 * half - 1
                                                                : 0;
}

uint32_t FloatFormat::encode(double value, Rounding rounding,
                             bool saturate) const {
  if (std::isnan(value))
    return canonicalNaN();
  bool negative = std::signbit(value);
  auto bits = std::bit_cast<uint64_t>(std::abs(value));
  int field = bits >> 52;
  uint64_t significand = bits - (uint64_t(std::max(field - 1, 0)) << 52);
  int scale = std::max(field - 1023, 1 - bias());
  int shift = std::min(52 - fractionBits + scale - (field - 1023), 60);
  significand += roundingBias(significand, shift, rounding, negative);
  // The leading bit, and any carry out of it, add to the exponent field.
  uint64_t magnitude =
      (uint64_t(scale + bias() - 1) << fractionBits) + (significand >> shift);

  if (magnitude > maxFinite()) {
    bool roundsAway = roundingBias(0, 2, rounding, negative) != 0;
    bool infinite = specials == Specials::IEEE && !saturate &&
                    (roundsAway || std::isinf(value));
    magnitude = maxFinite() + infinite;
  }
  return magnitude | (negative ? signBit() : 0);
}

double decodeUE8M0(uint8_t bits) {
  return bits == 0xFF ? NAN : powerOfTwo(bits - 127);
}

uint8_t encodeUE8M0(double value, Rounding rounding, bool saturate) {
  if (std::isnan(value))
    return 0xFF;
  value = std::clamp(std::abs(value), powerOfTwo(-127), powerOfTwo(128));
  int exponent = std::ilogb(value);
  exponent += rounding == Rounding::Up && value > powerOfTwo(exponent);
  return std::min(exponent + 127, saturate ? 0xFE : 0xFF);
}

double roundToInteger(double value, Rounding rounding) {
  switch (rounding) {
  case Rounding::NearestEven:
    return std::nearbyint(value);
  case Rounding::NearestAway:
    return std::round(value);
  case Rounding::Down:
    return std::floor(value);
  case Rounding::Up:
    return std::ceil(value);
  case Rounding::Zero:
    break;
  }
  return std::trunc(value);
}

double fmaToOdd(double a, double b, double c) {
  // The product is exact, and Knuth's two-sum finds the error of the sum.
  double product = a * b;
  double sum = product + c;
  double part = sum - product;
  double error = (product - (sum - part)) + (c - part);
  auto bits = std::bit_cast<uint64_t>(sum);
  if (!std::isfinite(sum) || error == 0 || bits & 1)
    return sum;
  return std::bit_cast<double>((error < 0) == (sum < 0) ? bits + 1 : bits - 1);
}

} // namespace nvfp4::sim
