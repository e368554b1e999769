//===- StatementDecoder.h - Hands one statement to its family ---*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_PTX_STATEMENTDECODER_H
#define NVFP4_SIMULATOR_PTX_STATEMENTDECODER_H

#include "PTX/Assembler.h"

#include <set>

namespace nvfp4::sim {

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

/// Adds to Decoder what instructions need that reach beyond the registers.
class StatementDecoder final : public Decoder {
public:
  StatementDecoder(Assembler &assembler, const Statement &statement,
                   const Frame &frame, Instruction &instruction);

  std::string_view opcode() const override { return statement.words[0]; }
  bool take(std::string_view qualifier) override;
  int takeOneOf(std::initializer_list<std::string_view> choices) override;
  std::optional<Type> takeOptionalType() override;
  unsigned numOperands() const override { return statement.operands.size(); }
  bool isVector(unsigned operand) const override;
  bool isNegated(unsigned operand) override;
  Reg source(unsigned operand, Type type) override;
  std::vector<Reg> sources(unsigned operand, Type type) override;
  int64_t immediate(unsigned operand) override;
  Reg dest(unsigned operand) override;
  Reg secondDest(unsigned operand) override;
  std::vector<Reg> dests(unsigned operand) override;
  Reg synchronizeMembers(unsigned operand) override;
  void synchronizeWarp() override { gather(Instruction::Gather::WholeWarp); }

  /// Consumes a qualifier that must be there.
  void require(std::string_view qualifier);
  /// Consumes `.sync.aligned`, and synchronizes the warp.
  void requireAligned();
  /// Consumes all qualifiers and operands, for an instruction that is a hint.
  void skipRest();
  /// Consumes the first qualifier that starts with `prefix`, and returns the
  /// rest of it.
  std::optional<std::string_view> takePrefix(std::string_view prefix);
  /// The same for `prefix` and a number, as in `.x4`, or else `otherwise`.
  unsigned takeNumber(std::string_view prefix, unsigned otherwise);
  /// Consumes the first state space, or else returns Generic.
  Space takeSpace();

  bool isAddress(unsigned operand) const;
  bool isPredicate(unsigned operand);
  Reg integer(unsigned operand) { return source(operand, Type::get("b64")); }
  AddressOperand address(unsigned operand, Space space);
  std::string_view name(unsigned operand) { return use(operand).name; }
  /// The variables in a call's list of arguments.
  std::vector<AddressOperand> parameters(unsigned operand);
  /// The brace list inside `[map, {x, y}]`.
  std::vector<Reg> coordinates(unsigned operand);
  void gather(Instruction::Gather lanes) { instruction.gather = lanes; }
  /// The operand of `.target`.
  std::string_view target() const { return assembler.module.target; }

  void decodeGuard();
  /// Decodes a branch, a return, an exit or a trap, if this is one.
  bool decodeControlFlow();
  void checkAllUsed() const;

private:
  const Operand &use(unsigned operand);
  std::span<const Operand> useList(unsigned operand);
  Symbol readName(std::string_view name);
  Reg read(const Operand &operand, Type type);
  Reg write(const Operand &operand);
  uint32_t findLabel(std::string_view name, const NameScope *scope) const;
  template <typename Match>
  std::optional<std::string_view> takeIf(Match match);

  Assembler &assembler;
  const Statement &statement;
  const Frame &frame;
  Instruction &instruction;
  std::vector<std::string_view> qualifiers;
  std::vector<bool> used;
  /// The operands written `!p` of which the family has not asked.
  std::set<unsigned> unseenNegations;
};

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_PTX_STATEMENTDECODER_H
