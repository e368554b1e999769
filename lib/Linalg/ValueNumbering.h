//===- ValueNumbering.h - Which values are computed alike -------*- C++ -*-===//

#ifndef NVFP4_LINALG_VALUENUMBERING_H
#define NVFP4_LINALG_VALUENUMBERING_H

#include "mlir/IR/Operation.h"

namespace mlir::nvfp4 {

/// Finds what CSE would, without changing the program. It looks at each op
/// once, however many questions are asked.
class ValueNumbering {
public:
  /// Returns true if two values are computed alike, and so are equal. Either
  /// may be null.
  bool areEquivalent(Value x, Value y);

  /// Call this before `op` is erased.
  void forget(Operation *op);

private:
  /// Numbers `root`, and all that it is computed from.
  void visit(Operation *root);
  void assignNumber(Operation *op);
  bool haveSameNumber(Value x, Value y) const;
  unsigned hash(Operation *op) const;

  /// Equivalent ops have the same number.
  DenseMap<Operation *, unsigned> numbers;
  unsigned lastNumber = 0;
  /// One op for each number, by its hash.
  DenseMap<uint64_t, SmallVector<Operation *, 1>> leaders;
  DenseMap<Operation *, uint64_t> hashOfLeader;
};

} // namespace mlir::nvfp4

#endif // NVFP4_LINALG_VALUENUMBERING_H
