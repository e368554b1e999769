//===- Utils.h - Helpers for rewriting programs on tensors ------*- C++ -*-===//

#ifndef NVFP4_LINALG_UTILS_H
#define NVFP4_LINALG_UTILS_H

#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::nvfp4 {

/// Returns true for the types that a matmul can write.
bool isOutputType(Type type);

/// Returns an uninitialized tensor with the shape of `like`.
Value createEmptyLike(ImplicitLocOpBuilder &b, Value like, Type elementType);

/// Converts a tensor with `nvfp4.pack`, `nvfp4.unpack` or `nvfp4.block_scales`.
Value createPack(ImplicitLocOpBuilder &b, Value values);
Value createUnpack(ImplicitLocOpBuilder &b, Value packed);
Value createBlockScales(ImplicitLocOpBuilder &b, Value scales);

/// Steps into and out of elementwise linalg ops, until it reaches the value
/// whose defining op says what each element of `value` is. That is a scalar in
/// a body, or a tensor of the same shape. Adds the ops that it enters to
/// `entered`.
Value findElementSource(Value value, SetVector<Operation *> *entered = nullptr);

/// Returns the ops that need more of `op`'s results than their shapes.
SmallVector<Operation *> getReaders(Operation *op);

/// Erases those of `ops` that nothing reads, and what only they needed.
void eraseUnread(ArrayRef<Operation *> ops);

} // namespace mlir::nvfp4

#endif // NVFP4_LINALG_UTILS_H
