//===- BufferUses.h - Where a buffer's memory is used -----------*- C++ -*-===//

#ifndef NVFP4_LIB_CONVERSION_HOST_BUFFERUSES_H
#define NVFP4_LIB_CONVERSION_HOST_BUFFERUSES_H

#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Dominance.h"
#include "llvm/ADT/SetVector.h"

#include <optional>

namespace mlir::nvfp4 {

/// The time during which launches need some buffers.
struct Lifetime {
  /// Ops in the block that defines the buffers.
  Operation *first, *last;
  /// That of all the launches. Null stands for the call's stream.
  Value stream;
};

/// Follows buffers through views, selections and control flow.
class BufferUses {
public:
  explicit BufferUses(Operation *root) : analysis(root) {}

  /// `buffer`, and every value that may be a view of it.
  SetVector<Value> findViews(Value buffer) const;

  /// The uses of `buffer` and its views that may touch memory or pass it on.
  SmallVector<OpOperand *> findUses(Value buffer) const;

  /// Returns nothing if a result of `definition` leaves its block, is given to
  /// an unknown op, or is used on several streams.
  std::optional<Lifetime> findLifetime(Operation *definition) const;

private:
  BufferViewFlowAnalysis analysis;
  DominanceInfo dominance;
};

/// A buffer that is freed was not made by bufferization, and is host memory.
inline bool isFreed(memref::AllocOp alloc) {
  return llvm::any_of(alloc->getUsers(), llvm::IsaPred<memref::DeallocOp>);
}

} // namespace mlir::nvfp4

#endif // NVFP4_LIB_CONVERSION_HOST_BUFFERUSES_H
