//===- Convert.cpp - The cvt instruction ----------------------------------===//

#include "Arithmetic/FloatView.h"

using namespace nvfp4::sim;

static std::optional<Rounding> takeIntegerRounding(Decoder &decoder) {
  static constexpr Rounding modes[] = {Rounding::NearestEven, Rounding::Zero,
                                       Rounding::Down, Rounding::Up};
  int choice = decoder.takeOneOf({"rni", "rzi", "rmi", "rpi"});
  if (choice < 0)
    return std::nullopt;
  return modes[choice];
}

/// Consumes the modifiers of a floating-point result.
static FloatView takeResultView(Decoder &decoder, Type type, bool flush) {
  FloatView view(decoder, type);
  view.rounding = takeRounding(decoder);
  view.setFlush(flush && view.isSingle());
  view.clampToUnit = decoder.take("sat");
  view.relu = decoder.take("relu");
  view.finite = decoder.take("satfinite");
  return view;
}

static FloatView sourceView(Decoder &decoder, Type type, bool flush) {
  FloatView view(decoder, type);
  view.setFlush(flush && view.isSingle());
  return view;
}

static Handler decodePack(Decoder &decoder) {
  takeRequired(decoder, {"sat"});
  unsigned choice =
      takeRequired(decoder, {"u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"});
  unsigned bits = 2 << choice / 2;
  IntegerView view(bits, choice % 2);
  auto pack = [=](int32_t a, int32_t b, uint64_t c = 0) {
    return (c << bits | (view.saturate(a) & view.mask)) << bits |
           (view.saturate(b) & view.mask);
  };
  Type type = takeIntegerType(decoder);
  if (bits == 16)
    return lanewise<2>(decoder, type, pack);
  takeIntegerType(decoder);
  return lanewise<3>(decoder, type, pack);
}

static Handler integerToInteger(Decoder &decoder, Type to, Type from) {
  IntegerView result(to), source(from);
  if (decoder.take("sat"))
    return lanewise<1>(decoder, from, [=](uint64_t a) {
      return result.saturate(source.value(a));
    });
  return lanewise<1>(decoder, from, [=](uint64_t a) {
    return result.extend(source.extend(a));
  });
}

/// Rounds to a double: as `result` says if that is final, and otherwise to odd,
/// so that rounding again is exact.
static double integerToDouble(__int128 value, const FloatView &result) {
  uint64_t magnitude = value < 0 ? -value : value;
  int excess = int(std::bit_width(magnitude)) - 53;
  if (excess <= 0)
    return int64_t(value);
  double sign = value < 0 ? -1 : 1;
  uint64_t kept = magnitude >> excess, rest = magnitude & lowMask(excess);
  if (!result.isDouble())
    return sign * std::ldexp(kept | (rest != 0), excess);
  double tail = kept % 2 + std::ldexp(rest, -excess);
  return std::ldexp(sign * (kept - kept % 2) +
                        roundToInteger(sign * tail, result.rounding),
                    excess);
}

static Handler integerToFloat(Decoder &decoder, Type to, Type from) {
  FloatView result = takeResultView(decoder, to, decoder.take("ftz"));
  IntegerView source(from);
  return lanewise<1>(decoder, from, [=](uint64_t a) {
    return result.write(integerToDouble(source.value(a), result));
  });
}

static Handler floatToInteger(Decoder &decoder, Type to, Type from) {
  std::optional<Rounding> rounding = takeIntegerRounding(decoder);
  if (!rounding)
    decoder.unsupported("it needs a qualifier such as .rzi");
  decoder.take("sat");
  FloatView source = sourceView(decoder, from, decoder.take("ftz"));
  IntegerView result(to);
  uint64_t fromNaN = 0;
  if (source.isDouble() || to.bits == 64)
    fromNaN = result.extend(uint64_t(1) << (to.bits - 1));
  return lanewise<1>(decoder, from, [=](uint64_t a) {
    double value = roundToInteger(source.read(a), *rounding);
    if (std::isnan(value))
      return fromNaN;
    return result.saturate(std::clamp(value, -0x1p64, 0x1p64));
  });
}

/// Converts each element: of one source, or of two scalars, the first of which
/// gives the upper half. `convert(bits, element)` returns the result's bits.
template <typename Convert>
static Handler convertElements(Decoder &decoder, Type to, Type from,
                               Convert convert) {
  unsigned stride = to.bits / to.count;
  if (to.count == 1 && from.count == 1)
    return lanewise<1>(decoder, from,
                       [=](uint64_t a) { return convert(a, 0); });
  if (to.count != 2 || from.count > 2)
    decoder.unsupported();
  if (from.count == 1)
    return lanewise<2>(decoder, from, [=](uint64_t a, uint64_t b) {
      return convert(a, 0) << stride | convert(b, 0);
    });
  return lanewise<1>(decoder, from, [=](uint64_t a) {
    return convert(a, 1) << stride | convert(a, 0);
  });
}

static Handler floatToScale(Decoder &decoder, Type to, Type from) {
  Rounding rounding =
      takeRequired(decoder, {"rz", "rp"}) ? Rounding::Up : Rounding::Zero;
  bool finite = decoder.take("satfinite");
  FloatView source(decoder, from);
  return convertElements(decoder, to, from, [=](uint64_t a, unsigned element) {
    return encodeUE8M0(source.read(a, element), rounding, finite);
  });
}

static Handler floatToFloat(Decoder &decoder, Type to, Type from) {
  bool flush = decoder.take("ftz");
  FloatView result = takeResultView(decoder, to, flush);
  if (from == "ue8m0x2")
    return convertElements(decoder, to, from,
                           [=](uint64_t a, unsigned element) {
                             return result.write(decodeUE8M0(a >> 8 * element));
                           });
  // An H100 ignores .ftz when it narrows to f16.
  FloatView source = sourceView(decoder, from, flush && to != "f16");
  std::optional<Rounding> toInteger = takeIntegerRounding(decoder);
  return convertElements(decoder, to, from, [=](uint64_t a, unsigned element) {
    double value = source.read(a, element);
    return result.write(toInteger ? roundToInteger(value, *toInteger) : value);
  });
}

static Handler decodeConvert(Decoder &decoder) {
  if (decoder.take("pack"))
    return decodePack(decoder);
  if (decoder.take("rs"))
    decoder.unsupported("stochastic rounding is not modelled");
  Type to = decoder.takeType(), from = decoder.takeType();
  if (from.kind != Type::Float)
    return to.kind == Type::Float ? integerToFloat(decoder, to, from)
                                  : integerToInteger(decoder, to, from);
  if (to.kind != Type::Float)
    return floatToInteger(decoder, to, from);
  return to == "ue8m0x2" ? floatToScale(decoder, to, from)
                         : floatToFloat(decoder, to, from);
}

void nvfp4::sim::addConvertFamily(FamilyTable &table) {
  table["cvt"] = decodeConvert;
}
