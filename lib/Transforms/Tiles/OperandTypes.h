//===- OperandTypes.h - What a kernel knows of its operands -----*- C++ -*-===//

#ifndef NVFP4_TRANSFORMS_TILES_OPERANDTYPES_H
#define NVFP4_TRANSFORMS_TILES_OPERANDTYPES_H

#include "nvfp4/Dialect/NVFP4/Problem.h"

#include "mlir/IR/BuiltinTypes.h"

namespace mlir::nvfp4 {

/// Returns the type of `operand` with these rows, columns and batch, where an
/// operand's own type may leave them dynamic.
MemRefType refineType(Value operand, int64_t batch, int64_t rows,
                      int64_t columns);

/// Returns, for each operand, a type with the sizes and strides on which all
/// the problems agree.
SmallVector<Type> joinTypes(ArrayRef<SmallVector<MemRefType>> problems);

} // namespace mlir::nvfp4

#endif // NVFP4_TRANSFORMS_TILES_OPERANDTYPES_H
