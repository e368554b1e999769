//===- Matmul.cpp - What one product should give --------------------------===//

#include "Matmul.h"

#include "llvm/Support/Parallel.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nvfp4;

MatmulViews MatmulViews::operator[](int64_t batch) const {
  auto select = [&](const auto &operand) { return operand[batch]; };
  return {lhs[batch], llvm::map_to_vector<2>(rhs, select), out[batch],
          llvm::map_to_vector(sideInputs, select), epilogue};
}

namespace {
/// An input of a product, without its global scale.
class Factor {
public:
  explicit Factor(const Matrix &matrix) : matrix(matrix) {
    if (!matrix.isExactlyPacked())
      getElements();
  }

  bool isExact() const {
    return llvm::all_of(elements, [](auto &x) { return x.error == 0; });
  }

  PackedMatrix getValues() {
    if (matrix.isExactlyPacked())
      return matrix.getPacked();
    return map([](const Approximation &x) { return x.value; });
  }

  /// The result lasts until the next call.
  PackedMatrix map(double (*function)(const Approximation &)) {
    mapped.resize(getElements().size());
    llvm::transform(elements, mapped.begin(), function);
    PackedMatrix result{};
    result.rows = matrix.getRows();
    result.depth = matrix.getColumns();
    result.elements = mapped.data();
    return result;
  }

private:
  const Approximations &getElements() {
    if (elements.empty())
      elements = readUnscaled(matrix);
    return elements;
  }

  const Matrix &matrix;
  Approximations elements;
  std::vector<float> mapped;
};
} // namespace

/// The errors are only those that earlier ops have left in the inputs.
static Approximations computeSums(const Matrix &lhs, const Matrix &rhs) {
  Factor a(lhs), b(rhs);
  double scale = lhs.getGlobalScale() * rhs.getGlobalScale();
  std::vector<double> product(lhs.getRows() * rhs.getRows());
  multiply(a.getValues(), b.getValues(), product.data());
  Approximations sums;
  sums.reserve(product.size());
  for (double sum : product)
    sums.push_back({sum * scale});

  auto addErrors = [&](const PackedMatrix &x, const PackedMatrix &y) {
    multiply(x, y, product.data());
    for (auto [sum, error] : llvm::zip_equal(sums, product))
      sum.error += error * std::abs(scale);
  };
  auto error = [](const Approximation &x) { return x.error; };
  auto magnitude = [](const Approximation &x) {
    return std::abs(x.value) + x.error;
  };
  if (!a.isExact())
    addErrors(a.map(error), b.map(magnitude));
  if (!b.isExact())
    addErrors(a.map(magnitude), b.map(error));
  return sums;
}

/// Sums in f32 err in proportion to their terms, even where those cancel.
static void allowForSummation(Approximations &results) {
  double largest = getLargestFinite(results);
  for (Approximation &result : results)
    result.error += 1e-5 * largest;
}

static Approximation applySwiGLU(const Approximation &gate,
                                 const Approximation &up) {
  // The slope of SiLU is under 1.1.
  Approximation silu{gate.value / (1 + std::exp(-gate.value)),
                     1.1 * gate.error};
  Approximation result{silu.value * up.value};
  if (silu.error + up.error > 0)
    result.error = silu.error * (std::abs(up.value) + up.error) +
                   std::abs(silu.value) * up.error;
  return result;
}

/// Leaves the results in the first of `sums`.
static void applyEpilogue(const MatmulViews &views,
                          MutableArrayRef<Approximations> sums) {
  int64_t columns = views.out.getColumns();
  llvm::parallelFor(0, views.out.getRows(), [&](int64_t row) {
    SmallVector<Approximation> arguments;
    for (int64_t column = 0; column < columns; ++column) {
      int64_t position = row * columns + column;
      arguments.clear();
      for (const Approximations &product : sums)
        arguments.push_back(product[position]);
      for (const auto &[buffer, layout] : views.sideInputs)
        arguments.push_back(buffer->readStored(layout.offset +
                                               row * layout.strides[0] +
                                               column * layout.strides[1]));
      sums[0][position] = views.epilogue->evaluate(arguments);
    }
  });
}

void nvfp4::evaluateMatmul(const MatmulViews &views) {
  SmallVector<Approximations, 2> sums;
  for (const Matrix &rhs : views.rhs)
    sums.push_back(computeSums(views.lhs, rhs));
  Approximations &results = sums[0];
  if (views.epilogue) {
    llvm::for_each(sums, allowForSummation);
    applyEpilogue(views, sums);
  } else {
    if (bool isGated = sums.size() == 2; isGated)
      llvm::transform(llvm::zip_equal(sums[0], sums[1]), results.begin(),
                      [](auto pair) { return std::apply(applySwiGLU, pair); });
    allowForSummation(results);
  }
  allowForArithmetic(results);
  writeMatrix(views.out, results);
}
