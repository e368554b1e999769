//===- Elementwise.h - The ops around a matmul's result ---------*- C++ -*-===//

#ifndef NVFP4_LINALG_ELEMENTWISE_H
#define NVFP4_LINALG_ELEMENTWISE_H

#include "nvfp4/Dialect/NVFP4/NVFP4.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/SetVector.h"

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

/// Returns the products that `ops` are computed from by elementwise ops alone.
SmallVector<Product> findProductsBefore(ArrayRef<Operation *> ops);

/// The ops after some products, in order, up to the first that is neither
/// elementwise nor `nvfp4.quantize`.
struct Consumers {
  SetVector<Operation *> ops;
  /// Those of `ops` that could stand in for the products: nothing after one
  /// reads a product, or a result of an op before it.
  SmallVector<Operation *> ends;
  /// The reader that came next, if any.
  Operation *obstacle = nullptr;
};

Consumers findConsumers(ArrayRef<Product> products);

} // namespace mlir::nvfp4

#endif // NVFP4_LINALG_ELEMENTWISE_H
