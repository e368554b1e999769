//===- Family.h - How instructions are decoded and run ----------*- C++ -*-===//
//
// A family of instructions registers one decode function per opcode. That
// function reads the qualifiers and operands once, when the kernel is first
// launched, and returns a closure that runs the instruction for a warp:
//
//   table["not"] = [](Decoder &decoder) -> Handler {
//     Type type = decoder.takeType();
//     Reg d = decoder.dest(0), a = decoder.source(1, type);
//     return [=](Registers &regs) {
//       for (unsigned lane : lanesOf(regs.active))
//         regs.write(d)[lane] = ~regs.read(a)[lane];
//     };
//   };
//
// A qualifier or an operand that the function leaves untouched makes the
// instruction unsupported, so nothing is ever silently ignored.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_SIMULATOR_INSTRUCTIONS_FAMILY_H
#define NVFP4_SIMULATOR_INSTRUCTIONS_FAMILY_H

#include "PTX/Syntax.h"
#include "Support/Fault.h"
#include "Support/Lanes.h"

#include <functional>
#include <unordered_map>
#include <vector>

namespace nvfp4::sim {

/// A decoded operand: a register, a special register, or a constant such as an
/// immediate or a variable's address. The sink `_` is a register nobody reads.
struct Reg {
  uint32_t index : 31 = 0;
  uint32_t isConstant : 1 = 0;

  /// Bits 64 to 127 of a `.b128` register.
  Reg high() const { return {index + 1U, isConstant}; }
};

/// What an instruction sees of the warp that runs it.
struct Registers {
  /// The lanes that run this instruction; never empty. Write no others.
  LaneMask active = 0;
  /// The carry flag of `add.cc` and its kin.
  LaneMask carry = 0;

  const Lanes &read(Reg reg) const {
    return (reg.isConstant ? constants : file)[reg.index];
  }
  /// May alias a source of the same instruction.
  Lanes &write(Reg reg) { return file[reg.index]; }

  Lanes *file = nullptr;
  const Lanes *constants = nullptr;
};

/// A decoded `[base + offset]`.
struct AddressOperand {
  Reg base;
  uint64_t offset = 0;
  /// Clears the bits beyond the width of the register.
  uint64_t mask = ~uint64_t(0);
  Space space = Space::Generic;

  uint64_t value(const Registers &regs, unsigned lane) const {
    return (regs.read(base)[lane] + offset) & mask;
  }
};

/// Runs one instruction. It may call fail().
using Handler = std::function<void(Registers &)>;

class Decoder;

/// Maps an opcode to its decode function.
using FamilyTable =
    std::unordered_map<std::string_view, std::function<Handler(Decoder &)>>;

/// Adds the instructions that only read and write registers.
void addRegisterFamilies(FamilyTable &table);

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_INSTRUCTIONS_FAMILY_H
