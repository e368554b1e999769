//===- EpilogueBuilder.h - From ops on tensors to one on scalars ----------===//

#ifndef NVFP4_LINALG_EPILOGUEBUILDER_H
#define NVFP4_LINALG_EPILOGUEBUILDER_H

#include "Elementwise.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

#include <string>

namespace mlir::nvfp4 {

/// Writes one element of a tensor as an epilogue of some products, which keeps
/// every operation and rounding. The program itself is left alone until
/// `createSideInputs`.
class EpilogueBuilder {
public:
  /// `consumers` holds every op between the products and that tensor.
  EpilogueBuilder(ArrayRef<Product> products,
                  const SetVector<Operation *> &consumers);

  /// With `isStored`, the fused op will round to the type of `result` itself.
  LogicalResult build(Value result, bool isStored);
  /// Says why `build` failed.
  StringRef getReason() const { return reason; }

  Block &getBody() { return region.front(); }
  /// Returns true if no side input varies with the row or the column.
  bool hasUniformSideInputs() const;
  /// Creates the views that give the side inputs the matmul's dimensions.
  SmallVector<SideInput, 0> createSideInputs(ImplicitLocOpBuilder &at) const;

private:
  /// A tensor to be sliced at the constants of `position`, and then collapsed
  /// by `groups`. Without a position, it is a side input already.
  struct Side {
    SideInput input;
    AffineMap position = {};
    SmallVector<ReassociationIndices> groups = {};
  };

  // A position maps the result's indices to those of a tensor, or to the loops
  // of the op whose body holds a scalar. Each of these returns null on failure.
  Value translate(Value value, AffineMap position);
  Value translateTensor(Value tensor, AffineMap position);
  Value translateScalar(Value scalar, AffineMap position);
  Value translateProduct(unsigned number, AffineMap position);
  Value translateResult(OpResult result, AffineMap position);
  Value translateArithmetic(OpResult result, AffineMap position);
  Value addSideInput(Value tensor, AffineMap position);
  Value addArgument(const Side &side);
  template <typename... Parts>
  Value decline(const Parts &...parts);

  void eraseUnused();

  ArrayRef<Product> products;
  const SetVector<Operation *> &consumers;
  Region region;
  ImplicitLocOpBuilder b;
  /// Where the result itself is. A dimension of size 1 has the index 0.
  AffineMap origin;
  SmallVector<Side, 0> sides;
  DenseMap<std::pair<Value, AffineMap>, Value> translated;
  std::string reason;
};

} // namespace mlir::nvfp4

#endif // NVFP4_LINALG_EPILOGUEBUILDER_H
