//===- Problem.h - One matmul's operands and sizes --------------*- C++ -*-===//

#ifndef NVFP4_DIALECT_NVFP4_PROBLEM_H
#define NVFP4_DIALECT_NVFP4_PROBLEM_H

#include "mlir/IR/BuiltinTypeInterfaces.h"
#include "mlir/IR/Value.h"

namespace mlir::nvfp4 {

/// An NVFP4 matrix, or if `scales` is null, a left operand of f16 or bf16.
struct QuantizedOperand {
  /// What the op's syntax calls it.
  StringRef name;
  Value values, scales;

  /// The values along K that each element of `values` holds.
  int64_t getValuesPerElement() const;
  /// What messages call `values`, after `name`.
  StringRef getValuesPart() const { return scales ? "values" : ""; }
};

/// The sizes of a problem. Each is `ShapedType::kDynamic` unless the type of
/// some operand fixes it.
struct ProblemSizes {
  int64_t batch, m, n, k;
};

/// The products of `lhs` with each of `rhs`, combined into `out`.
struct Problem {
  QuantizedOperand lhs;
  SmallVector<QuantizedOperand, 2> rhs;
  Value out;
  /// The problem's place in a grouped op.
  std::optional<unsigned> group;

  bool isBatched() const {
    return cast<ShapedType>(out.getType()).getRank() == 3;
  }

  /// `lhs`, then each of `rhs`.
  SmallVector<QuantizedOperand, 3> getInputs() const;
  /// The values and any scales of each input, then `out`.
  SmallVector<Value, 7> getOperands() const;
  /// The problem must be valid. One without a batch dimension has a batch of 1.
  ProblemSizes getSizes() const;

  /// Names a part of an operand in a message, as in "lhs scales of group 2".
  std::string describe(StringRef name, StringRef part = {}) const;

  /// Checks the operands' types, and that their static sizes agree.
  LogicalResult verify(Operation *op) const;
};

} // namespace mlir::nvfp4

#endif // NVFP4_DIALECT_NVFP4_PROBLEM_H
