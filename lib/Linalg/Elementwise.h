//===- Elementwise.h - The ops around a matmul's result ---------*- C++ -*-===//

#ifndef NVFP4_LINALG_ELEMENTWISE_H
#define NVFP4_LINALG_ELEMENTWISE_H

#include "nvfp4/Dialect/NVFP4/NVFP4.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::nvfp4 {

/// Returns true if each element of `op`'s tensor results comes from one element
/// of each operand, and `op` does nothing else.
bool isElementwise(Operation *op);

/// A matmul with one tensor of floats for its result.
struct Product {
  MatmulOpInterface op;
  /// Its only reader, if that gives it more dimensions.
  tensor::ExpandShapeOp expansion;

  /// Returns nothing for any other op.
  static std::optional<Product> get(Operation *op);

  /// The op whose result the elementwise ops read.
  Operation *getLast() const;
  Problem getProblem() const;
  /// For each dimension of the matmul's result, those of `getLast()`'s.
  SmallVector<ReassociationIndices> getDimensionGroups() const;
};

} // namespace mlir::nvfp4

#endif // NVFP4_LINALG_ELEMENTWISE_H
