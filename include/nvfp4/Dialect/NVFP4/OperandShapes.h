//===- OperandShapes.h - How operands' sizes are related --------*- C++ -*-===//

#ifndef NVFP4_DIALECT_NVFP4_OPERANDSHAPES_H
#define NVFP4_DIALECT_NVFP4_OPERANDSHAPES_H

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

#include <string>

namespace mlir::nvfp4 {

/// A size that several dimensions depend on, such as a matmul's K.
struct Extent {
  std::string name;
  int64_t multiple = 1;
};

/// What an operand holds, which decides its element type.
enum class OperandKind {
  /// Packed e2m1.
  Values,
  /// One e2m1 in each element.
  UnpackedValues,
  /// A left operand of 16-bit floats.
  WideValues,
  BlockedScales,
  RowMajorScales,
  GlobalScale,
  Offsets,
  SideInput,
  /// A result, or a conversion's input, that is not quantized.
  Floats
};

struct OperandShape {
  /// What messages call it.
  std::string name;
  Value value;
  OperandKind kind;
  /// Its sizes, from the extents. Each is a constant, or an extent that is
  /// divided by one or added to one.
  AffineMap shape;
  bool isWritten = false;

  /// Returns `shape` for these extents. Both may have dynamic sizes.
  SmallVector<int64_t> getSizes(ArrayRef<int64_t> extents) const;
};

/// What an op demands of its operands' types. The verifier checks what is
/// static, and the host checks the rest before each launch.
struct OperandShapes {
  SmallVector<Extent, 5> extents;
  SmallVector<OperandShape, 0> operands;
  /// Otherwise, matrices must have dense rows.
  bool takesAnyStrides = false;

  /// Returns each extent as the first operand that fixes it has it, or else as
  /// `ShapedType::kDynamic`. The operands must have the right ranks.
  SmallVector<int64_t> inferExtents() const;

  /// Messages add `suffix` to the operand's name.
  LogicalResult verify(Operation *op, StringRef suffix = {}) const;
};

/// Checks that no memref that `problems` write is also another of their
/// operands. Views that only overlap are found before the launch.
LogicalResult verifyOutputsAreDistinct(Operation *op,
                                       ArrayRef<OperandShapes> problems);

/// Returns the stride of a strided matrix's rows, which may be dynamic.
int64_t getPitch(MemRefType matrix);

/// Whether a matmul copies this input when TMA cannot address its rows. That is
/// so for packed values with a static pitch that TMA cannot take, and for those
/// with a dynamic one if K may be an odd multiple of 16.
bool mayNeedRepacking(Value input);

} // namespace mlir::nvfp4

#endif // NVFP4_DIALECT_NVFP4_OPERANDSHAPES_H
