//===- Simplification.cpp - Drops what a matmul does not need -------------===//

#include "Simplification.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::nvfp4;

static Operation *rebuild(MatmulOpInterface op, ArrayRef<Problem> problems,
                          Block *epilogue, PatternRewriter &rewriter) {
  Operation *copy = op.cloneWith(rewriter, problems, epilogue);
  copy->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  return copy;
}

/// Returns the number that fills one side input of every problem, or null.
static TypedAttr getSplat(ArrayRef<Problem> problems, unsigned side) {
  auto splats = llvm::map_to_vector(problems, [&](const Problem &problem) {
    SplatElementsAttr splat;
    return matchPattern(problem.sideInputs[side].value, m_Constant(&splat))
               ? splat.getSplatValue<TypedAttr>()
               : TypedAttr();
  });
  return llvm::all_equal(splats) ? splats.front() : TypedAttr();
}

/// Drops a side input that is unused, or that is the same number everywhere.
static LogicalResult dropSideInput(MatmulOpInterface op,
                                   PatternRewriter &rewriter) {
  Block *body = op.getEpilogueBody();
  SmallVector<Problem, 1> problems = op.getProblems();
  if (!body || problems.empty())
    return failure();
  for (unsigned side : llvm::seq(problems.front().sideInputs.size())) {
    unsigned number = op.getNumProducts() + side;
    BlockArgument element = body->getArgument(number);
    if (!element.use_empty()) {
      TypedAttr splat = getSplat(problems, side);
      if (!splat)
        continue;
      OpBuilder::InsertionGuard guard(rewriter);
      rewriter.setInsertionPointToStart(body);
      rewriter.replaceAllUsesWith(
          element,
          arith::ConstantOp::create(rewriter, element.getLoc(), splat));
    }
    body->eraseArgument(number);
    for (Problem &problem : problems)
      problem.sideInputs.erase(problem.sideInputs.begin() + side);
    rewriter.replaceOp(op, rebuild(op, problems, body, rewriter));
    return success();
  }
  return failure();
}

/// Drops an epilogue that yields its only argument.
static LogicalResult dropIdentity(MatmulOpInterface op,
                                  PatternRewriter &rewriter) {
  Block *body = op.getEpilogueBody();
  if (!body || body->getNumArguments() != 1 ||
      body->getTerminator()->getOperand(0) != body->getArgument(0))
    return failure();
  rewriter.replaceOp(op, rebuild(op, op.getProblems(), nullptr, rewriter));
  return success();
}

/// Drops the groups whose results are unused or empty.
static LogicalResult dropIdleGroups(GroupedMatmulOp op,
                                    PatternRewriter &rewriter) {
  if (op.getNumResults() == 0)
    return failure();
  SmallVector<Problem, 1> problems = op.getProblems(), kept;
  size_t each = op.getNumResults() / problems.size();
  SmallVector<size_t> keptResults;
  for (auto [group, problem] : llvm::enumerate(problems)) {
    ValueRange results = op.getResults().slice(group * each, each);
    if (llvm::all_of(results, std::mem_fn(&Value::use_empty)) ||
        llvm::is_contained(cast<ShapedType>(results[0].getType()).getShape(),
                           0))
      continue;
    kept.push_back(problem);
    llvm::append_range(keptResults,
                       llvm::seq(group * each, (group + 1) * each));
  }
  if (kept.size() == problems.size())
    return failure();

  SmallVector<Value> replacements(op.getOut());
  Operation *copy = rebuild(op, kept, op.getEpilogueBody(), rewriter);
  for (auto [number, result] : llvm::zip_equal(keptResults, copy->getResults()))
    replacements[number] = result;
  rewriter.replaceOp(op, replacements);
  return success();
}

LogicalResult nvfp4::simplifyMatmul(MatmulOpInterface op,
                                    PatternRewriter &rewriter) {
  if (succeeded(dropSideInput(op, rewriter)) ||
      succeeded(dropIdentity(op, rewriter)))
    return success();
  auto grouped = dyn_cast<GroupedMatmulOp>(*op);
  return grouped ? dropIdleGroups(grouped, rewriter) : failure();
}
