//===- Type.cpp - PTX's type qualifiers -----------------------------------===//

#include "PTX/Type.h"

namespace nvfp4::sim {

std::optional<Type> Type::parse(std::string_view name) {
  static constexpr Type types[] = {
      {"pred", Pred, 1},          {"b8", Bits, 8},
      {"b16", Bits, 16},          {"b32", Bits, 32},
      {"b64", Bits, 64},          {"b128", Bits, 128},
      {"u8", Unsigned, 8},        {"u16", Unsigned, 16},
      {"u32", Unsigned, 32},      {"u64", Unsigned, 64},
      {"s8", Signed, 8},          {"s16", Signed, 16},
      {"s32", Signed, 32},        {"s64", Signed, 64},
      {"u16x2", Unsigned, 32, 2}, {"s16x2", Signed, 32, 2},
      {"f16", Float, 16},         {"bf16", Float, 16},
      {"f32", Float, 32},         {"tf32", Float, 32},
      {"f64", Float, 64},         {"f16x2", Float, 32, 2},
      {"bf16x2", Float, 32, 2},   {"f32x2", Float, 64, 2},
      {"e4m3x2", Float, 16, 2},   {"e5m2x2", Float, 16, 2},
      {"e2m3x2", Float, 16, 2},   {"e3m2x2", Float, 16, 2},
      {"e2m1x2", Float, 8, 2},    {"ue8m0x2", Float, 16, 2},
      {"e4m3x4", Float, 32, 4},   {"e5m2x4", Float, 32, 4},
      {"e2m3x4", Float, 32, 4},   {"e3m2x4", Float, 32, 4},
      {"e2m1x4", Float, 16, 4}};
  for (const Type &type : types)
    if (type.name == name)
      return type;
  return std::nullopt;
}

} // namespace nvfp4::sim
