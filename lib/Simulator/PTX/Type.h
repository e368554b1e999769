//===- Type.h - PTX's type qualifiers ---------------------------*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_PTX_TYPE_H
#define NVFP4_SIMULATOR_PTX_TYPE_H

#include <optional>
#include <string_view>

namespace nvfp4::sim {

/// A fundamental or packed type, such as `.s32` or `.bf16x2`.
struct Type {
  enum Kind { Pred, Bits, Unsigned, Signed, Float };

  /// The spelling without its dot. It has static storage.
  std::string_view name;
  Kind kind;
  /// The width of the whole value: 32 for `.f16x2`, 8 for `.e2m1x2`.
  unsigned bits;
  /// How many elements the value packs.
  unsigned count = 1;

  unsigned bytes() const { return (bits + 7) / 8; }
  bool operator==(std::string_view other) const { return name == other; }

  static std::optional<Type> parse(std::string_view name);
  /// Like parse(), for a name that is known to be a type.
  static Type get(std::string_view name) { return *parse(name); }
};

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_PTX_TYPE_H
