//===- OperandTypes.h - What a kernel knows of its operands -----*- C++ -*-===//

#ifndef NVFP4_LIB_TRANSFORMS_PLAN_OPERANDTYPES_H
#define NVFP4_LIB_TRANSFORMS_PLAN_OPERANDTYPES_H

#include "nvfp4/Dialect/NVFP4/OperandShapes.h"

#include "mlir/IR/BuiltinTypes.h"

namespace mlir::nvfp4 {

/// Returns the types of a problem's operands, with each size of the values and
/// the output static if its extent is.
SmallVector<MemRefType> refineTypes(const OperandShapes &shapes,
                                    ArrayRef<int64_t> extents);

/// Returns, for each operand, a type with the sizes and strides on which all
/// the problems agree.
SmallVector<Type> joinTypes(ArrayRef<SmallVector<MemRefType>> problems);

} // namespace mlir::nvfp4

#endif // NVFP4_LIB_TRANSFORMS_PLAN_OPERANDTYPES_H
