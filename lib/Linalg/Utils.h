//===- Utils.h - Helpers for rewriting programs on tensors ------*- C++ -*-===//

#ifndef NVFP4_LINALG_UTILS_H
#define NVFP4_LINALG_UTILS_H

#include "mlir/IR/Builders.h"

namespace mlir::nvfp4 {

/// Returns true for the types that a matmul can write.
bool isOutputType(Type type);

/// Returns an uninitialized tensor with the shape of `like`.
Value createEmptyLike(ImplicitLocOpBuilder &b, Value like, Type elementType);

/// Converts a tensor with `nvfp4.pack` or `nvfp4.unpack`.
Value createPack(ImplicitLocOpBuilder &b, Value values);
Value createUnpack(ImplicitLocOpBuilder &b, Value packed);

/// Converts a scalar to `f32`, or from it, unless it has the type already.
Value createExtension(ImplicitLocOpBuilder &b, Value number);
Value createRounding(ImplicitLocOpBuilder &b, Value number, Type type);

/// Steps into and out of elementwise linalg ops, until it reaches the value
/// whose defining op says what each element of `value` is. That is a scalar in
/// a body, or a tensor of the same shape.
Value findElementSource(Value value);

/// Returns the ops that need more of `op`'s results than their shapes.
SmallVector<Operation *> getReaders(Operation *op);

/// Erases those of `ops` that nothing reads, and what only they needed.
/// `notify` is told of each op before it goes.
void eraseUnread(ArrayRef<Operation *> ops,
                 function_ref<void(Operation *)> notify = nullptr);

} // namespace mlir::nvfp4

#endif // NVFP4_LINALG_UTILS_H
