//===- ConversionKernel.h - Kernels that only convert -----------*- C++ -*-===//

#ifndef NVFP4_LIB_TRANSFORMS_PLAN_CONVERSIONKERNEL_H
#define NVFP4_LIB_TRANSFORMS_PLAN_CONVERSIONKERNEL_H

#include "nvfp4/Dialect/NVFP4/Conversions.h"
#include "nvfp4/Transforms/KernelBuilder.h"
#include "nvfp4/Transforms/KernelModule.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::nvfp4 {

inline MemRefType getMemRefType(Value buffer) {
  return cast<MemRefType>(buffer.getType());
}

/// Builds a kernel in which each thread reads, converts and writes on its own.
/// Buffers are named by their values on the host, and may have any strides.
class ConversionKernel : public ElementReader {
public:
  /// The kernel is named after `op`. The last of `buffers` is an output, and
  /// nothing runs if it is empty.
  ConversionKernel(Operation *op, const Target &target,
                   ArrayRef<Value> buffers);

  /// Adds the kernel to `kernels`, and launches it before the op.
  LogicalResult launch(KernelModule &kernels, Value stream,
                       StringRef name = {}) &&;

  KernelBuilder &getBuilder() { return b; }

  Value read(Value buffer, ValueRange indices) override;
  Value getSize(Value buffer, int64_t dim) override;
  /// Returns `count` elements along the last dimension, as a vector.
  Value read(Value buffer, ValueRange indices, int64_t count);
  /// Writes an element, or a vector of them along the last dimension.
  void write(Value buffer, ValueRange indices, Value data);

  /// Deals the elements of the last buffer to the threads.
  void forEachElement(function_ref<void(ValueRange)> body);

  /// A matrix, or a batch of them, whose rows are cut into pieces. Both
  /// callbacks take the indices of a piece: its batch, row and number.
  struct Pieces {
    /// A buffer with the matrix's batches and rows.
    Value matrix;
    /// The pieces in a row.
    Value count;
    /// The elements of the last buffer that each piece makes.
    int64_t width;
    /// Returns what `write` needs of memory. Threads read ahead, so that more
    /// loads are in flight.
    function_ref<SmallVector<Value, 2>(ValueRange)> read;
    function_ref<void(ValueRange, ValueRange)> write;
  };

  /// Deals the pieces to the threads. If the last buffer holds blocked scales,
  /// its padding is set to zero.
  void forEachPiece(const Pieces &pieces);

private:
  bool writesBlockedScales(const Pieces &pieces) const;
  void forEachIndex(ArrayRef<Value> sizes, int64_t threads,
                    function_ref<void(ValueRange)> body);
  void buildPatch(const Pieces &pieces, ValueRange patch);
  Value isAligned(Value buffer, int64_t bytes);
  Value getPointer(Value buffer, ValueRange indices, int64_t offset = 0);

  Operation *op;
  SmallVector<Value> buffers;
  OwningOpRef<nvtile::KernelOp> kernel;
  KernelBuilder b;
  /// What stands for each buffer in the kernel.
  DenseMap<Value, Value> operands;
  /// Whether a vector is moved as a whole, and if so, the alignment that this
  /// has asked of each buffer so far.
  bool movesVectors = false;
  llvm::SmallMapVector<Value, int64_t, 4> alignments;
};

/// Returns the indices of a piece's first element, if it has `width` of them.
SmallVector<Value> locatePiece(KernelBuilder &b, ValueRange piece,
                               int64_t width);

} // namespace mlir::nvfp4

#endif // NVFP4_LIB_TRANSFORMS_PLAN_CONVERSIONKERNEL_H
