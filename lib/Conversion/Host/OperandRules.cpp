//===- OperandRules.cpp - What kernels demand of operands -----------------===//

#include "OperandRules.h"
#include "HostBuilder.h"
#include "nvfp4/Dialect/NVFP4/Format.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::nvfp4;
using nvtile::OperandRuleAttr;

/// TMA reads from addresses and with strides that are multiples of this.
static constexpr int64_t kTmaAlignment = 16;

static std::optional<DimensionRule> getDimensionRule(AffineExpr expr) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return DimensionRule{std::nullopt, constant.getValue()};
  if (auto extent = dyn_cast<AffineDimExpr>(expr))
    return DimensionRule{extent.getPosition()};
  bool roundsUp = expr.getKind() == AffineExprKind::CeilDiv;
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return std::nullopt;
  auto extent = dyn_cast<AffineDimExpr>(binary.getLHS());
  auto constant = dyn_cast<AffineConstantExpr>(binary.getRHS());
  if (!extent || !constant || constant.getValue() <= 0)
    return std::nullopt;
  if (expr.getKind() == AffineExprKind::Add)
    return DimensionRule{extent.getPosition(), /*divisor=*/1, roundsUp,
                         constant.getValue()};
  if (!roundsUp && expr.getKind() != AffineExprKind::FloorDiv)
    return std::nullopt;
  return DimensionRule{extent.getPosition(), constant.getValue(), roundsUp};
}

FailureOr<SmallVector<DimensionRule>>
nvfp4::getDimensionRules(OperandRuleAttr rule) {
  SmallVector<DimensionRule> rules;
  for (AffineExpr expr : rule.getShape().getValue().getResults()) {
    std::optional<DimensionRule> dimension = getDimensionRule(expr);
    if (!dimension)
      return failure();
    rules.push_back(*dimension);
  }
  return rules;
}

ArrayAttr nvfp4::getExtents(const OperandShapes &shapes) {
  MLIRContext *context = shapes.operands.front().shape.getContext();
  return ArrayAttr::get(
      context,
      llvm::map_to_vector(shapes.extents, [&](Extent extent) -> Attribute {
        return nvtile::ExtentAttr::get(context, extent.name, extent.multiple);
      }));
}

static OperandRuleAttr getOperandRule(const OperandShape &operand) {
  int64_t alignment =
      getElementTypeOrSelf(operand.value).getIntOrFloatBitWidth() / 8;
  int64_t contiguous = 0;
  switch (operand.kind) {
  case OperandKind::BlockedScales:
    contiguous = std::size(kAtomShape);
    break;
  case OperandKind::Values:
  case OperandKind::WideValues:
  case OperandKind::Floats:
    contiguous = 1;
    break;
  default:
    break;
  }
  if (contiguous && !operand.isWritten)
    alignment = kTmaAlignment;
  else if (operand.kind == OperandKind::Values)
    alignment = kValuesPerScale / kValuesPerByte; // A block is stored whole.
  return OperandRuleAttr::get(operand.shape.getContext(), operand.name,
                              AffineMapAttr::get(operand.shape), alignment,
                              contiguous, operand.isWritten);
}

SmallVector<OperandRuleAttr>
nvfp4::getOperandRules(const OperandShapes &shapes) {
  return llvm::map_to_vector(shapes.operands, getOperandRule);
}

ArrayAttr nvfp4::getExtents(const ConversionShapes &shapes) {
  AffineMap shape = shapes.operands.front().shape;
  MLIRContext *context = shape.getContext();
  SmallVector<Attribute> extents;
  for (unsigned dim = 0; dim + 1 < shape.getNumDims(); ++dim) {
    std::string name = dim + 2 == shape.getNumDims() ? "M"
                       : dim == 0 ? "batch"
                                  : "batch" + std::to_string(dim) + "_";
    extents.push_back(nvtile::ExtentAttr::get(context, name, 1));
  }
  extents.push_back(
      nvtile::ExtentAttr::get(context, "K", shapes.depthMultiple));
  return ArrayAttr::get(context, extents);
}

SmallVector<OperandRuleAttr>
nvfp4::getOperandRules(const ConversionShapes &shapes) {
  return llvm::map_to_vector(shapes.operands, [&](const auto &operand) {
    auto type = dyn_cast<MemRefType>(operand.value.getType());
    return OperandRuleAttr::get(operand.shape.getContext(), operand.name,
                                AffineMapAttr::get(operand.shape),
                                type ? getElementBytes(type) : 1,
                                /*contiguous=*/0, operand.isWritten);
  });
}
