//===- OperandSizes.cpp - Whether an op's operands fit together -----------===//

#include "OperandSizes.h"
#include "nvfp4/Dialect/NVFP4/Conversions.h"
#include "nvfp4/Dialect/NVFP4/NVFP4.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::nvfp4;
using llvm::Error;

static Error check(OperandShapes shapes, function_ref<View(Value)> lookup) {
  // Its arguments stand in for the operands, with static sizes.
  Block actual;
  for (OperandShape &operand : shapes.operands)
    operand.value =
        actual.addArgument(MemRefType::get(lookup(operand.value).layout.sizes,
                                           getElementTypeOrSelf(operand.value)),
                           operand.value.getLoc());

  SmallVector<int64_t> extents = shapes.inferExtents();
  for (auto [extent, size] : llvm::zip_equal(shapes.extents, extents))
    if (ShapedType::isStatic(size) && size % extent.multiple != 0)
      return llvm::createStringError("has a " + extent.name +
                                     " that is no multiple of " +
                                     Twine(extent.multiple));
  for (const OperandShape &operand : shapes.operands)
    if (failed(verifyCompatibleShape(
            cast<ShapedType>(operand.value.getType()).getShape(),
            operand.getSizes(extents))))
      return llvm::createStringError("has the wrong sizes for " + operand.name);
  return Error::success();
}

Error nvfp4::checkOperandSizes(Operation *op,
                               function_ref<View(Value)> lookup) {
  if (auto conversion = dyn_cast<ConversionOpInterface>(op))
    return check(conversion.getShapes(), lookup);
  if (auto matmul = dyn_cast<MatmulOpInterface>(op))
    for (const Problem &problem : matmul.getProblems())
      if (Error error = check(problem.getShapes(), lookup))
        return error;
  return Error::success();
}
