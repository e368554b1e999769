//===- Semantics.cpp - What each nvfp4 op computes ------------------------===//

#include "Semantics.h"
#include "Product.h"
#include "nvfp4/Dialect/NVFP4/Conversions.h"
#include "nvfp4/Dialect/NVFP4/NVFP4.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nvfp4;

static uint8_t &getByte(const View &view, ArrayRef<int64_t> indices) {
  int64_t offset = view.layout.offset;
  for (auto [index, stride] : llvm::zip_equal(indices, view.layout.strides))
    offset += index * stride;
  return *view.buffer->array.at(offset);
}

static PackedMatrix getMatrix(const View &values, const View &scales) {
  PackedMatrix matrix{values.layout.sizes[0],
                      values.layout.sizes[1] * 2,
                      values.buffer->array.at(values.layout.offset),
                      {},
                      scales.buffer->array.at(scales.layout.offset),
                      {}};
  llvm::copy(values.layout.strides, matrix.valueStrides);
  ArrayRef<int64_t> strides = scales.layout.strides;
  if (strides.size() == std::size(matrix.scaleStrides))
    llvm::copy(strides, matrix.scaleStrides);
  else // Row-major scales are blocked ones with other strides.
    llvm::copy(ArrayRef<int64_t>{128 * strides[0], 4 * strides[1], strides[0],
                                 32 * strides[0], strides[1]},
               matrix.scaleStrides);
  return matrix;
}

/// Reads a matrix of floats into `elements`, which the result points to.
static PackedMatrix readMatrix(const View &view, std::vector<float> &elements) {
  view.layout.forEach([&](int64_t offset) {
    elements.push_back(view.buffer->readStored(offset));
  });
  PackedMatrix matrix{};
  matrix.rows = view.layout.sizes[0];
  matrix.depth = view.layout.sizes[1];
  matrix.elements = elements.data();
  return matrix;
}

// Each of these takes an op's operands, less any batch dimensions.

static void evaluateMatmul(ArrayRef<View> operands) {
  const View &out = operands.back();
  bool isQuantized = !operands[0].buffer->array.holdsResults();
  std::vector<float> elements;
  PackedMatrix lhs = isQuantized ? getMatrix(operands[0], operands[1])
                                 : readMatrix(operands[0], elements);
  ArrayRef<View> rhs = operands.drop_front(isQuantized ? 2 : 1).drop_back();
  auto product = [&](unsigned first) {
    std::vector<double> result(out.layout.getNumElements());
    multiply(lhs, getMatrix(rhs[first], rhs[first + 1]), result.data());
    return result;
  };
  std::vector<double> result = product(0);
  if (bool isGated = rhs.size() == 4; isGated)
    for (auto [gate, up] : llvm::zip(result, product(2)))
      gate = gate / (1 + std::exp(-gate)) * up;
  out.buffer->setResults(out.layout, result);
}

static void evaluateDequantize(ArrayRef<View> operands) {
  PackedMatrix matrix = getMatrix(operands[0], operands[1]);
  std::vector<double> result(matrix.rows * matrix.depth);
  for (int64_t row = 0; row < matrix.rows; ++row)
    for (int64_t k = 0; k < matrix.depth; k += 16)
      matrix.decodeBlock(row, k / 16, &result[row * matrix.depth + k], 1);
  operands[2].buffer->setResults(operands[2].layout, result);
}

static void evaluateBlockScales(ArrayRef<View> operands) {
  const View &source = operands[0], &out = operands[1];
  out.layout.forEach(
      [&](int64_t offset) { *out.buffer->array.at(offset) = 0; });
  for (int64_t r = 0; r < source.layout.sizes[0]; ++r)
    for (int64_t c = 0; c < source.layout.sizes[1]; ++c)
      getByte(out, {r / 128, c / 4, r % 32, r % 128 / 32, c % 4}) =
          getByte(source, {r, c});
}

static void evaluatePack(ArrayRef<View> operands) {
  for (int64_t j = 0; j < operands[1].layout.sizes[0]; ++j)
    getByte(operands[1], j) = getByte(operands[0], 2 * j) % 16 +
                              getByte(operands[0], 2 * j + 1) % 16 * 16;
}

static void evaluateUnpack(ArrayRef<View> operands) {
  for (int64_t k = 0; k < operands[1].layout.sizes[0]; ++k)
    getByte(operands[1], k) = (getByte(operands[0], k / 2) >> (k % 2 * 4)) % 16;
}

/// Calls `body` on each part of the operands in which the first has `rank`.
static void forEachBatch(ArrayRef<View> operands, size_t rank,
                         function_ref<void(ArrayRef<View>)> body) {
  if (operands.back().layout.getNumElements() == 0)
    return;
  if (operands[0].layout.sizes.size() == rank)
    return body(operands);
  for (int64_t batch = 0; batch < operands[0].layout.sizes[0]; ++batch) {
    auto select = [&](const View &view) {
      return View{view.buffer, view.layout[batch]};
    };
    forEachBatch(llvm::map_to_vector(operands, select), rank, body);
  }
}

LogicalResult nvfp4::evaluate(Operation *op, function_ref<View(Value)> lookup) {
  auto apply = [&](ValueRange operands, size_t rank,
                   void (*body)(ArrayRef<View>)) {
    forEachBatch(llvm::map_to_vector(operands, lookup), rank, body);
  };
  if (isa<MatmulOp, GatedMatmulOp, GroupedMatmulOp>(op))
    for (const Problem &problem : cast<MatmulOpInterface>(op).getProblems())
      apply(problem.getOperands(), 2, evaluateMatmul);
  else if (isa<DequantizeOp>(op))
    apply(op->getOperands().take_front(3), 2, evaluateDequantize);
  else if (isa<BlockScalesOp>(op))
    apply(op->getOperands().take_front(2), 2, evaluateBlockScales);
  else if (isa<PackOp>(op))
    apply(op->getOperands().take_front(2), 1, evaluatePack);
  else if (isa<UnpackOp>(op))
    apply(op->getOperands().take_front(2), 1, evaluateUnpack);
  else
    return failure();
  return success();
}
