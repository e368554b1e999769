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

#include "PTX/Type.h"
#include "Support/Fault.h"
#include "Support/Lanes.h"

#include <functional>
#include <initializer_list>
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
  /// The lanes that are at this instruction, whatever their guard predicate.
  LaneMask converged = 0;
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

/// Runs one instruction. It may call fail().
using Handler = std::function<void(Registers &)>;

/// One instruction's text. Operands are numbered from 0 in the order written.
/// Every method fails, with the PTX line, if the text is not as it expects.
class Decoder {
public:
  virtual ~Decoder() = default;

  /// The mnemonic up to its first dot.
  virtual std::string_view opcode() const = 0;

  /// Consumes `qualifier` (no dot), wherever it stands, if it is present.
  virtual bool take(std::string_view qualifier) = 0;
  /// Consumes the first qualifier that is among `choices`, and returns its
  /// position in `choices`, or -1.
  virtual int takeOneOf(std::initializer_list<std::string_view> choices) = 0;
  /// Consumes the first type qualifier that is left, if any.
  virtual std::optional<Type> takeOptionalType() = 0;
  Type takeType();

  virtual unsigned numOperands() const = 0;
  /// Whether the operand is a brace list.
  virtual bool isVector(unsigned operand) const = 0;
  /// Whether the operand is written `!p`. source() ignores the `!`.
  virtual bool isNegated(unsigned operand) = 0;

  /// `type` decides how a literal is encoded.
  virtual Reg source(unsigned operand, Type type) = 0;
  /// The elements of a brace list; any other operand is a list of one.
  virtual std::vector<Reg> sources(unsigned operand, Type type) = 0;
  /// An operand that must be an integer literal.
  virtual int64_t immediate(unsigned operand) = 0;

  /// A register or the sink. For `d|p` this is d.
  virtual Reg dest(unsigned operand) = 0;
  /// The p of `d|p`, or the sink when there is none.
  virtual Reg secondDest(unsigned operand) = 0;
  virtual std::vector<Reg> dests(unsigned operand) = 0;

  /// Makes the instruction wait until the live lanes named by the member mask
  /// in `operand` have all reached it. Returns the mask.
  virtual Reg synchronizeMembers(unsigned operand) = 0;
  /// The same for a `.sync.aligned` instruction, which takes the whole warp.
  virtual void synchronizeWarp() = 0;

  /// Refuses the instruction as `unsupported`.
  [[noreturn]] void unsupported(std::string_view why = {}) const;
};

/// Maps an opcode to its decode function.
using FamilyTable =
    std::unordered_map<std::string_view, std::function<Handler(Decoder &)>>;

/// Adds the instructions that only read and write registers.
void addRegisterFamilies(FamilyTable &table);

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_INSTRUCTIONS_FAMILY_H
