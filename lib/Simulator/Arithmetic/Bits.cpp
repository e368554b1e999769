//===- Bits.cpp - Logic, shifts and bit fields ----------------------------===//

#include "Arithmetic/Lanewise.h"

#include <algorithm>

using namespace nvfp4::sim;

template <typename Function>
static Handler decodeLogic(Decoder &decoder) {
  return lanewise<2>(decoder, takeIntegerType(decoder), Function());
}

static Handler decodeNot(Decoder &decoder) {
  Type type = takeIntegerType(decoder);
  uint64_t mask = lowMask(type.bits);
  if (decoder.opcode() == "cnot")
    return lanewise<1>(decoder, type, [=](uint64_t a) { return !(a & mask); });
  return lanewise<1>(decoder, type, [=](uint64_t a) { return a ^ mask; });
}

static Handler decodeLookUp(Decoder &decoder) {
  int combine = decoder.takeOneOf({"or", "and"});
  Type type = takeIntegerType(decoder);
  unsigned table = decoder.immediate(4);
  auto lookUp = [=](uint32_t a, uint32_t b, uint32_t c) {
    uint32_t result = 0;
    for (unsigned row = 0; row < 8; ++row)
      result |= -(table >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) &
                (row & 1 ? c : ~c);
    return result;
  };
  Handler value = lanewise<3>(decoder, type, lookUp);
  if (combine < 0)
    return value;
  Handler predicate = lanewise(
      [=](uint32_t a, uint32_t b, uint32_t c, bool q) {
        return combine ? lookUp(a, b, c) && q : lookUp(a, b, c) || q;
      },
      decoder.secondDest(0), decoder.source(1, type), decoder.source(2, type),
      decoder.source(3, type), decoder.source(5, Type::get("pred")));
  return [=](Registers &regs) {
    predicate(regs);
    value(regs);
  };
}

static Handler decodeShift(Decoder &decoder) {
  Type type = takeIntegerType(decoder);
  IntegerView view(type);
  auto shift = [&](auto function) {
    return lanewise(function, decoder.dest(0), decoder.source(1, type),
                    decoder.source(2, Type::get("u32")));
  };
  if (decoder.opcode() == "shl")
    return shift([](uint64_t a, uint32_t b) { return b < 64 ? a << b : 0; });
  if (type.kind == Type::Signed)
    return shift([=](uint64_t a, uint32_t b) {
      return int64_t(view.extend(a)) >> std::min(b, 63U);
    });
  return shift(
      [=](uint64_t a, uint32_t b) { return b < 64 ? view.key(a) >> b : 0; });
}

/// Consumes `.clamp` or `.wrap`, and returns what it does to a bit count.
static auto takeLimit(Decoder &decoder) {
  bool wrap = takeRequired(decoder, {"clamp", "wrap"});
  return
      [=](uint32_t count) { return wrap ? count % 32 : std::min(count, 32U); };
}

static Handler decodeFunnelShift(Decoder &decoder) {
  bool right = takeRequired(decoder, {"l", "r"});
  auto limit = takeLimit(decoder);
  return lanewise<3>(decoder, takeIntegerType(decoder),
                     [=](uint32_t a, uint64_t b, uint32_t c) {
                       return (b << 32 | a) >>
                              (right ? limit(c) : 32 - limit(c));
                     });
}

static Handler decodeExtend(Decoder &decoder) {
  auto limit = takeLimit(decoder);
  Type type = takeIntegerType(decoder);
  bool isSigned = type.kind == Type::Signed;
  return lanewise<2>(decoder, type, [=](uint64_t a, uint32_t b) {
    return IntegerView(limit(b), isSigned).extend(a);
  });
}

static Handler decodeMask(Decoder &decoder) {
  auto limit = takeLimit(decoder);
  return lanewise<2>(
      decoder, takeIntegerType(decoder),
      [=](uint32_t a, uint32_t b) { return lowMask(limit(b)) << limit(a); });
}

static Handler decodeCount(Decoder &decoder) {
  Type type = takeIntegerType(decoder);
  uint64_t mask = lowMask(type.bits);
  unsigned bits = type.bits;
  if (decoder.opcode() == "popc")
    return lanewise<1>(decoder, type,
                       [=](uint64_t a) { return std::popcount(a & mask); });
  return lanewise<1>(decoder, type, [=](uint64_t a) {
    return bits - std::bit_width(a & mask);
  });
}

static Handler decodeFind(Decoder &decoder) {
  bool shiftAmount = decoder.take("shiftamt");
  Type type = takeIntegerType(decoder);
  IntegerView view(type);
  unsigned bits = type.bits;
  return lanewise<1>(decoder, type, [=](uint64_t a) {
    unsigned width = std::bit_width((a & view.sign ? ~a : a) & view.mask);
    return shiftAmount && width ? bits - width : width - 1;
  });
}

static Handler decodeFindNth(Decoder &decoder) {
  return lanewise<3>(decoder, takeIntegerType(decoder),
                     [](uint32_t mask, uint32_t base, int32_t offset) {
                       if (offset == 0)
                         return base < 32 && mask >> base & 1 ? base : ~0U;
                       int step = offset > 0 ? 1 : -1;
                       for (; base < 32; base += step) {
                         offset -= mask >> base & 1 ? step : 0;
                         if (offset == 0)
                           return base;
                       }
                       return ~0U;
                     });
}

static Handler decodeReverse(Decoder &decoder) {
  Type type = takeIntegerType(decoder);
  return lanewise<1>(decoder, type, [bits = type.bits](uint64_t a) {
    uint64_t result = 0;
    for (unsigned i = 0; i < bits; ++i)
      result = result << 1 | (a >> i & 1);
    return result;
  });
}

static Handler decodeExtract(Decoder &decoder) {
  Type type = takeIntegerType(decoder);
  IntegerView view(type);
  return lanewise<3>(
      decoder, type, [=](uint64_t a, uint8_t position, uint8_t length) {
        uint64_t shifted = view.value(a) >> std::min<unsigned>(position, 64);
        return IntegerView(length, view.sign).extend(shifted);
      });
}

static Handler decodeInsert(Decoder &decoder) {
  return lanewise<4>(
      decoder, takeIntegerType(decoder),
      [](uint64_t a, uint64_t b, uint8_t position, uint8_t length) {
        if (position >= 64)
          return b;
        uint64_t field = lowMask(length) << position;
        return (b & ~field) | (a << position & field);
      });
}

static Handler decodePermute(Decoder &decoder) {
  // The selectors that each mode stands for, by the low two bits of c.
  static constexpr uint16_t selectors[][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  int mode = decoder.takeOneOf({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  return lanewise<3>(decoder, takeIntegerType(decoder),
                     [=](uint32_t a, uint64_t b, uint32_t c) {
                       uint32_t selector =
                           mode < 0 ? c : selectors[mode][c % 4];
                       uint32_t result = 0;
                       for (unsigned i = 0; i < 4; ++i, selector >>= 4) {
                         int8_t byte = (b << 32 | a) >> selector % 8 * 8;
                         result |= uint32_t(uint8_t(byte >> (selector & 8)))
                                   << 8 * i;
                       }
                       return result;
                     });
}

void nvfp4::sim::addBitFamily(FamilyTable &table) {
  table["and"] = decodeLogic<std::bit_and<uint64_t>>;
  table["or"] = decodeLogic<std::bit_or<uint64_t>>;
  table["xor"] = decodeLogic<std::bit_xor<uint64_t>>;
  table["not"] = table["cnot"] = decodeNot;
  table["lop3"] = decodeLookUp;
  table["shl"] = table["shr"] = decodeShift;
  table["shf"] = decodeFunnelShift;
  table["szext"] = decodeExtend;
  table["bmsk"] = decodeMask;
  table["popc"] = table["clz"] = decodeCount;
  table["bfind"] = decodeFind;
  table["fns"] = decodeFindNth;
  table["brev"] = decodeReverse;
  table["bfe"] = decodeExtract;
  table["bfi"] = decodeInsert;
  table["prmt"] = decodePermute;
}
