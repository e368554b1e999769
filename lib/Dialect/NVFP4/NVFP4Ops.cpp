//===- NVFP4Ops.cpp - The matmul ops --------------------------------------===//

#include "nvfp4/Dialect/NVFP4/NVFP4.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::nvfp4;

#define GET_OP_CLASSES
#include "nvfp4/Dialect/NVFP4/NVFP4Ops.cpp.inc"

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

/// Inputs are read, outputs are written, and the workspace is both.
template <typename OpTy>
static void getMatmulEffects(OpTy op, Effects &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    bool isOutput = op.isDpsInit(&operand);
    if (!isOutput)
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
    if (isOutput || operand.get() == op.getWorkspace())
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
  }
}

/// Checks that the operands are all memrefs or all tensors.
static LogicalResult verifyContainers(Operation *op, const Problem &problem,
                                      bool onTensors) {
  for (Value operand : problem.getOperands())
    if (isa<TensorType>(operand.getType()) != onTensors)
      return op->emitOpError()
             << "expected every operand to be a "
             << (onTensors ? "tensor" : "memref") << " like the first, but got "
             << operand.getType();
  return success();
}

LogicalResult nvfp4::detail::verifyMatmulOp(Operation *op) {
  auto matmul = cast<MatmulOpInterface>(op);
  for (const Problem &problem : matmul.getProblems())
    if (failed(verifyContainers(
            op, problem, isa<TensorType>(op->getOperand(0).getType()))) ||
        failed(problem.verify(op)))
      return failure();

  // Without a tile, budgets depend on what schedule selection picks.
  ScheduleAttr schedule = matmul.getScheduleAttr();
  if (!schedule || !schedule.getValue().tile.isGiven())
    return success();
  int64_t products = matmul.getNumProducts();
  return verifyBudgets(completeSchedule(schedule.getValue(), products),
                       products, [&] { return op->emitOpError(); });
}

//===----------------------------------------------------------------------===//
// MatmulOp
//===----------------------------------------------------------------------===//

SmallVector<Problem, 1> MatmulOp::getProblems() {
  return {Problem{{"lhs", getLhs(), getLhsScales()},
                  {{"rhs", getRhs(), getRhsScales()}},
                  getOut()}};
}

void MatmulOp::getEffects(Effects &effects) {
  getMatmulEffects(*this, effects);
}

//===----------------------------------------------------------------------===//
// GatedMatmulOp
//===----------------------------------------------------------------------===//

SmallVector<Problem, 1> GatedMatmulOp::getProblems() {
  return {Problem{
      {"lhs", getLhs(), getLhsScales()},
      {{"gate", getGate(), getGateScales()}, {"up", getUp(), getUpScales()}},
      getOut()}};
}

void GatedMatmulOp::getEffects(Effects &effects) {
  getMatmulEffects(*this, effects);
}

//===----------------------------------------------------------------------===//
// GroupedMatmulOp
//===----------------------------------------------------------------------===//

/// Returns how many of `op`'s left operands each group has.
static size_t getLhsPerGroup(GroupedMatmulOp op) {
  OperandRange lhs = op.getLhs();
  return !lhs.empty() && isa<FloatType>(getElementTypeOrSelf(lhs[0])) ? 1 : 2;
}

SmallVector<Problem, 1> GroupedMatmulOp::getProblems() {
  OperandRange lhs = getLhs(), rhs = getRhs(), outs = getOut();
  size_t each = getLhsPerGroup(*this);
  SmallVector<Problem, 1> problems;
  // The interface is verified before the op, so the lists may be too short.
  if (lhs.size() != each * outs.size() || rhs.size() != 2 * outs.size())
    return problems;
  for (auto [group, out] : llvm::enumerate(outs)) {
    Value lhsScales = each == 2 ? lhs[2 * group + 1] : Value();
    problems.push_back({{"lhs", lhs[each * group], lhsScales},
                        {{"rhs", rhs[2 * group], rhs[2 * group + 1]}},
                        out,
                        group});
  }
  return problems;
}

void GroupedMatmulOp::getEffects(Effects &effects) {
  getMatmulEffects(*this, effects);
}

LogicalResult GroupedMatmulOp::verify() {
  auto verifyCount = [&](StringRef name, ValueRange list,
                         size_t each) -> LogicalResult {
    size_t count = each * getOut().size();
    if (list.size() == count)
      return success();
    return emitOpError() << "expected " << name << " to list " << count
                         << " operands ("
                         << (each == 1 ? "a 16-bit matrix"
                                       : "values and scales")
                         << " for each of outs), but got " << list.size();
  };
  auto verifyAlike = [&](StringRef name, ValueRange list) -> LogicalResult {
    for (auto [group, operand] : llvm::enumerate(list))
      if (getElementTypeOrSelf(operand) != getElementTypeOrSelf(list[0]))
        return emitOpError() << "expected " << name << " of group " << group
                             << " to have " << getElementTypeOrSelf(list[0])
                             << " elements like group 0, but got "
                             << getElementTypeOrSelf(operand);
    return success();
  };
  size_t each = getLhsPerGroup(*this);
  if (failed(verifyCount("lhs", getLhs(), each)) ||
      failed(verifyCount("rhs", getRhs(), 2)) ||
      failed(verifyAlike("outs", getOut())))
    return failure();
  return each == 1 ? verifyAlike("lhs", getLhs()) : success();
}
