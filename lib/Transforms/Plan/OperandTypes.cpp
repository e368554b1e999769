//===- OperandTypes.cpp - What a kernel knows of its operands -------------===//

#include "OperandTypes.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;
using namespace mlir::nvfp4;

static MemRefType getStridedType(ArrayRef<int64_t> shape, Type element,
                                 ArrayRef<int64_t> strides) {
  return MemRefType::get(
      shape, element,
      StridedLayoutAttr::get(element.getContext(), /*offset=*/0, strides));
}

SmallVector<MemRefType> nvfp4::refineTypes(const OperandShapes &shapes,
                                           ArrayRef<int64_t> extents) {
  return llvm::map_to_vector(shapes.operands, [&](const OperandShape &operand) {
    auto type = cast<MemRefType>(operand.value.getType());
    if (operand.kind != OperandKind::Values &&
        operand.kind != OperandKind::Floats)
      return type;
    return getStridedType(operand.getSizes(extents), type.getElementType(),
                          type.getStridesAndOffset().first);
  });
}

static SmallVector<int64_t> join(ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
  return llvm::map_to_vector(llvm::zip_equal(a, b), [](auto pair) {
    auto [x, y] = pair;
    return x == y ? x : ShapedType::kDynamic;
  });
}

SmallVector<Type> nvfp4::joinTypes(ArrayRef<SmallVector<MemRefType>> problems) {
  SmallVector<MemRefType> joined = problems.front();
  for (ArrayRef<MemRefType> types : problems)
    for (auto [all, one] : llvm::zip_equal(joined, types))
      all = getStridedType(join(all.getShape(), one.getShape()),
                           all.getElementType(),
                           join(all.getStridesAndOffset().first,
                                one.getStridesAndOffset().first))
                .canonicalizeStridedLayout();
  return llvm::to_vector_of<Type>(joined);
}
