//===- Float.h - Floating-point formats narrower than double ----*- C++ -*-===//
//
// A double holds every value of these formats, so a conversion is a decode
// followed by an encode, and rounds once.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_SIMULATOR_NUMERICS_FLOAT_H
#define NVFP4_SIMULATOR_NUMERICS_FLOAT_H

#include <bit>
#include <cstdint>
#include <limits>

namespace nvfp4::sim {

enum class Rounding : uint8_t { NearestEven, NearestAway, Zero, Down, Up };

/// 2^exponent, for an exponent from -1022 to 1023.
constexpr double powerOfTwo(int exponent) {
  return std::bit_cast<double>(uint64_t(exponent + 1023) << 52);
}

/// A sign bit, a biased exponent and a fraction, with subnormals.
struct FloatFormat {
  enum class Specials : uint8_t {
    /// The top exponent holds infinities and NaNs.
    IEEE,
    /// No infinities; the largest magnitude is NaN.
    NaNOnly,
    None,
  };

  uint8_t exponentBits;
  uint8_t fractionBits;
  Specials specials = Specials::IEEE;

  constexpr bool operator==(const FloatFormat &) const = default;
  constexpr unsigned width() const { return 1 + exponentBits + fractionBits; }
  constexpr int bias() const { return (1 << (exponentBits - 1)) - 1; }
  constexpr uint32_t signBit() const { return 1U << (width() - 1); }
  /// The NaN that the GPU produces, or the largest value if there is no NaN.
  constexpr uint32_t canonicalNaN() const { return signBit() - 1; }
  constexpr uint32_t maxFinite() const {
    if (specials == Specials::IEEE)
      return canonicalNaN() - (1U << fractionBits);
    return canonicalNaN() - (specials == Specials::NaNOnly);
  }

  /// The unbiased exponent field. Subnormals share the lowest normal one.
  constexpr int exponent(uint32_t bits) const {
    int field = (bits & canonicalNaN()) >> fractionBits;
    return (field ? field : 1) - bias();
  }

  /// The value of the low `width()` bits.
  double decode(uint32_t bits) const {
    if (exponentBits == 8)
      return std::bit_cast<float>(bits << (32 - width()));
    uint32_t magnitude = bits & canonicalNaN();
    int scale = exponent(bits);
    double value = (magnitude - ((scale + bias() - 1) << fractionBits)) *
                   powerOfTwo(scale - fractionBits);
    if (magnitude > maxFinite())
      value = specials == Specials::IEEE && magnitude == maxFinite() + 1
                  ? std::numeric_limits<double>::infinity()
                  : std::numeric_limits<double>::quiet_NaN();
    return std::bit_cast<double>(std::bit_cast<uint64_t>(value) |
                                 uint64_t(bits >> (width() - 1)) << 63);
  }

  /// Rounds `value`. With `saturate`, or where the format has no infinity,
  /// whatever is too large becomes the largest finite value.
  uint32_t encode(double value, Rounding rounding = Rounding::NearestEven,
                  bool saturate = false) const;
};

namespace formats {
inline constexpr FloatFormat f32{8, 23};
/// Stored in the top 19 bits of a word.
inline constexpr FloatFormat tf32{8, 10};
inline constexpr FloatFormat bf16{8, 7};
inline constexpr FloatFormat f16{5, 10};
inline constexpr FloatFormat e5m2{5, 2};
inline constexpr FloatFormat e4m3{4, 3, FloatFormat::Specials::NaNOnly};
inline constexpr FloatFormat e3m2{3, 2, FloatFormat::Specials::None};
inline constexpr FloatFormat e2m3{2, 3, FloatFormat::Specials::None};
inline constexpr FloatFormat e2m1{2, 1, FloatFormat::Specials::None};
} // namespace formats

/// ue8m0 is a bare exponent: it has no sign and no zero, and 0xFF is NaN.
double decodeUE8M0(uint8_t bits);
uint8_t encodeUE8M0(double value, Rounding rounding, bool saturate);

/// Rounds to an integer, keeping the sign of a zero.
double roundToInteger(double value, Rounding rounding);

/// a * b + c, rounded to odd. Encoding the result in a narrower format gives
/// what rounding the exact value would. The operands must fit in an f32.
double fmaToOdd(double a, double b, double c);

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_NUMERICS_FLOAT_H
