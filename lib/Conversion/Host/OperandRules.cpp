//===- OperandRules.cpp - What kernels demand of operands -----------------===//

#include "OperandRules.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::nvfp4;
using nvtile::OperandRuleAttr;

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

/// Returns how many of a matmul operand's last dimensions are contiguous.
static int64_t countContiguous(OperandKind kind) {
  switch (kind) {
  case OperandKind::BlockedScales:
    return std::size(kAtomShape);
  case OperandKind::Values:
  case OperandKind::WideValues:
  case OperandKind::Floats:
    return 1;
  default:
    return 0;
  }
}

static OperandRuleAttr getOperandRule(ArrayRef<OperandShapes> problems,
                                      size_t number) {
  const OperandShape &operand = problems.front().operands[number];
  int64_t contiguous =
      problems.front().takesAnyStrides ? 0 : countContiguous(operand.kind);
  int64_t alignment = llvm::divideCeil(
      getElementTypeOrSelf(operand.value).getIntOrFloatBitWidth(), 8);
  // The pass that repacks values checks those that it leaves.
  auto mayBeRepacked = [&](const OperandShapes &shapes) {
    return nvtile::mayNeedRepacking(shapes.operands[number].value);
  };
  if (contiguous && !operand.isWritten &&
      llvm::none_of(problems, mayBeRepacked))
    alignment = kTmaAlignment;
  else if (contiguous && operand.isWritten &&
           operand.kind == OperandKind::Values)
    alignment = operand.format->getBlockBytes(); // A block is stored whole.
  return OperandRuleAttr::get(operand.shape.getContext(), operand.name,
                              AffineMapAttr::get(operand.shape), alignment,
                              contiguous, operand.isWritten);
}

SmallVector<OperandRuleAttr>
nvfp4::getOperandRules(ArrayRef<OperandShapes> problems) {
  return llvm::map_to_vector(
      llvm::seq(problems.front().operands.size()),
      [&](size_t number) { return getOperandRule(problems, number); });
}
