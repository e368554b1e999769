//===- Lanewise.h - Instructions that treat each lane alike -----*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_ARITHMETIC_LANEWISE_H
#define NVFP4_SIMULATOR_ARITHMETIC_LANEWISE_H

#include "PTX/Decoder.h"

namespace nvfp4::sim {

/// The low `bits` bits, for `bits` from 0 to 64.
constexpr uint64_t lowMask(uint64_t bits) {
  return bits >= 64 ? ~uint64_t(0) : (uint64_t(1) << bits) - 1;
}

/// Reads an integer from a register whose higher bits are unspecified.
struct IntegerView {
  uint64_t mask;
  /// The sign bit, or 0 for an unsigned type.
  uint64_t sign;

  IntegerView(unsigned bits, bool isSigned)
      : mask(lowMask(bits)), sign(isSigned ? mask - (mask >> 1) : 0) {}
  /// Views the lowest element of `type`.
  explicit IntegerView(Type type)
      : IntegerView(type.bits / type.count, type.kind == Type::Signed) {}

  /// A key whose unsigned order is the type's order.
  uint64_t key(uint64_t bits) const { return (bits & mask) ^ sign; }
  /// The value, extended to 64 bits.
  uint64_t extend(uint64_t bits) const { return key(bits) - sign; }
  __int128 value(uint64_t bits) const { return __int128(key(bits)) - sign; }

  uint64_t saturate(__int128 number) const {
    if (number < -__int128(sign))
      return -sign;
    return number > mask - sign ? mask - sign : number;
  }
};

/// Calls `body` with each lane of `mask`.
template <typename Body>
void forEachLane(LaneMask mask, const Body &body) {
  if (mask == allLanes) {
    for (unsigned lane = 0; lane < warpSize; ++lane)
      body(lane);
    return;
  }
  for (unsigned lane : lanesOf(mask))
    body(lane);
}

/// The instruction `d = function(sources...)`.
template <typename Function, typename... Sources>
Handler lanewise(Function function, Reg d, Sources... sources) {
  return [=](Registers &regs) {
    // A local copy tells the compiler that no store changes what it captured.
    [mask = regs.active, &result = regs.write(d)](Function apply,
                                                  const auto &...inputs) {
      forEachLane(
          mask, [&](unsigned lane) { result[lane] = apply(inputs[lane]...); });
    }(function, regs.read(sources)...);
  };
}

/// The same for an instruction written `d, a, b...` with `Arity` sources.
template <unsigned Arity, typename Function>
Handler lanewise(Decoder &decoder, Type type, Function function) {
  return [&]<unsigned... Index>(std::integer_sequence<unsigned, Index...>) {
    return lanewise(function, decoder.dest(0),
                    decoder.source(Index + 1, type)...);
  }(std::make_integer_sequence<unsigned, Arity>());
}

/// Consumes one of `choices`, which the instruction must have.
unsigned takeRequired(Decoder &decoder,
                      std::initializer_list<std::string_view> choices);

/// Consumes the instruction's type, which must be an integer or bit type of at
/// most 64 bits, with one element.
Type takeIntegerType(Decoder &decoder);

/// Each adds one family to the table.
void addBitFamily(FamilyTable &table);
void addCompareFamily(FamilyTable &table);
void addConvertFamily(FamilyTable &table);
void addFloatFamily(FamilyTable &table);
void addIntegerFamily(FamilyTable &table);
void addMoveFamily(FamilyTable &table);
void addWarpFamily(FamilyTable &table);

/// Decodes an opcode that integers share with floats, given its float type.
Handler decodeFloatArithmetic(Decoder &decoder, Type type);

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_ARITHMETIC_LANEWISE_H
