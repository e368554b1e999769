//===- ArrayBuilder.h - Builds linalg ops on tensors or memrefs -*- C++ -*-===//

#ifndef NVFP4_LINALG_ARRAYBUILDER_H
#define NVFP4_LINALG_ARRAYBUILDER_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::nvfp4 {

/// Builds the same computation on either kind of array. A function that writes
/// an array returns what holds the output: a new tensor, or the buffer itself.
class ArrayBuilder : public ImplicitLocOpBuilder {
public:
  /// Makes an output's element from those of the inputs, and its old one.
  using Body = function_ref<Value(ImplicitLocOpBuilder &, ValueRange)>;

  /// Builds ahead of `op`, on arrays like its first operand.
  explicit ArrayBuilder(Operation *op);

  SmallVector<OpFoldResult> getSizes(Value array);
  Value createTemporary(ArrayRef<OpFoldResult> sizes, Type elementType);
  Value createFilled(ArrayRef<OpFoldResult> sizes, Value element);
  void freeTemporaries();

  /// `indices` are those of each input and then of `out`. A loop that `out`
  /// lacks is a reduction.
  Value compute(ValueRange inputs, Value out,
                ArrayRef<SmallVector<AffineExpr, 4>> indices, Body body);
  /// Makes each element of `out` from its indices, and its old value.
  Value generate(Value out, Body body);

  /// Returns the types of the results of an op that writes `outs`.
  static SmallVector<Type, 2> getResultTypes(ValueRange outs);
  static SmallVector<Value, 2> getOutputs(Operation *op);

private:
  /// Null on tensors.
  MemRefType bufferType;
  SmallVector<Value> allocations;
};

Value readElement(ImplicitLocOpBuilder &b, Value array, ValueRange indices);

} // namespace mlir::nvfp4

#endif // NVFP4_LINALG_ARRAYBUILDER_H
