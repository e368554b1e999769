//===- ElementSources.h - Where a tensor's elements come from ---*- C++ -*-===//

#ifndef NVFP4_LINALG_ELEMENTSOURCES_H
#define NVFP4_LINALG_ELEMENTSOURCES_H

#include "mlir/IR/Value.h"

namespace mlir::nvfp4 {

/// Follows chains of copies, each only once. No op may be erased while it is in
/// use.
class ElementSources {
public:
  /// Steps into and out of elementwise linalg ops, until it reaches the value
  /// whose defining op says what each element of `value` is. That is a scalar
  /// in a body, or a tensor of the same shape.
  Value find(Value value);

  /// Returns true if no element of `scales` can have its sign bit set.
  bool isNonNegative(Value scales);

private:
  DenseMap<Value, Value> elementSources, signSources;
  DenseMap<Value, bool> nonNegative;
};

} // namespace mlir::nvfp4

#endif // NVFP4_LINALG_ELEMENTSOURCES_H
