//===- Semantics.cpp - What each nvfp4 op computes ------------------------===//

#include "Semantics.h"
#include "Product.h"
#include "nvfp4/Dialect/NVFP4/NVFP4.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nvfp4;

static PackedMatrix getMatrix(const View &values, const View &scales) {
  PackedMatrix matrix{values.layout.sizes[0],
                      values.layout.sizes[1] * 2,
                      values.buffer->array.at(values.layout.offset),
                      {},
                      scales.buffer->array.at(scales.layout.offset),
                      {}};
  llvm::copy(values.layout.strides, matrix.valueStrides);
  llvm::copy(scales.layout.strides, matrix.scaleStrides);
  return matrix;
}

/// `operands` are those of `Problem::getOperands`, without a batch dimension.
static void evaluateMatmul(ArrayRef<View> operands, bool isGated) {
  const View &out = operands.back();
  auto product = [&](unsigned rhs) {
    std::vector<double> result(out.layout.getNumElements());
    multiply(getMatrix(operands[0], operands[1]),
             getMatrix(operands[rhs], operands[rhs + 1]), result.data());
    return result;
  };
  std::vector<double> result = product(2);
  if (isGated)
    for (auto [gate, up] : llvm::zip(result, product(4)))
      gate = gate / (1 + std::exp(-gate)) * up;
  out.buffer->setResults(out.layout, result);
}

/// Calls `body` on each part of the operands along a batch dimension, if they
/// have one.
static void forEachBatch(ArrayRef<View> operands, bool isBatched,
                         function_ref<void(ArrayRef<View>)> body) {
  if (operands.back().layout.getNumElements() == 0)
    return;
  if (!isBatched)
    return body(operands);
  for (int64_t batch = 0; batch < operands.back().layout.sizes[0]; ++batch)
    body(llvm::map_to_vector(operands, [&](const View &view) {
      return View{view.buffer, view.layout[batch]};
    }));
}

LogicalResult nvfp4::evaluate(Operation *op, function_ref<View(Value)> lookup) {
  if (!isa<MatmulOp, GatedMatmulOp, GroupedMatmulOp>(op))
    return failure();
  for (const Problem &problem : cast<MatmulOpInterface>(op).getProblems())
    forEachBatch(llvm::map_to_vector(problem.getOperands(), lookup),
                 problem.isBatched(), [&](ArrayRef<View> operands) {
                   evaluateMatmul(operands, isa<GatedMatmulOp>(op));
                 });
  return success();
}
