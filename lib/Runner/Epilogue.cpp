//===- Epilogue.cpp - Evaluates an epilogue with bounds -------------------===//
//
// Interval arithmetic, with one rule for every op: its result lies between
// those at its operands' bounds. The intervals are narrow, so an op is as good
// as monotonic within them, except at zero, which is therefore tried as well.
//
//===----------------------------------------------------------------------===//

#include "Epilogue.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nvfp4;

namespace {
/// A number that may or may not be NaN has infinite bounds.
struct Interval {
  double value, low, high;

  void include(double number) {
    if (std::isnan(number) != std::isnan(value)) {
      low = -INFINITY;
      high = INFINITY;
    }
    low = std::fmin(low, number);
    high = std::fmax(high, number);
  }
};
} // namespace

llvm::Expected<EpilogueEvaluator> EpilogueEvaluator::create(Block &body) {
  DenseMap<Value, unsigned> numbers;
  auto number = [&](Value value) {
    return numbers.try_emplace(value, numbers.size()).first->second;
  };
  llvm::for_each(body.getArguments(), number);

  EpilogueEvaluator epilogue;
  for (Operation &op : body.without_terminator()) {
    std::optional<ScalarOp> scalar = getScalarOp(&op);
    if (!scalar)
      return llvm::createStringError("has '" + op.getName().getStringRef() +
                                     "' in its epilogue, which is not "
                                     "supported for these types");
    epilogue.steps.push_back({*scalar,
                              llvm::map_to_vector<3>(op.getOperands(), number),
                              op.getResultTypes()[0]});
    number(op.getResult(0));
  }
  epilogue.yielded = number(body.getTerminator()->getOperand(0));
  return epilogue;
}

/// Widens `result` by what `op` gives at each choice of bounds for `open`. The
/// operands before those are already chosen.
static void includeBounds(const ScalarOp &op, ArrayRef<Interval> open,
                          MutableArrayRef<double> operands, Interval &result) {
  if (open.empty()) {
    double number = op.compute(operands.data());
    double slack = op.absoluteSlack ? op.absoluteSlack(operands.data()) : 0;
    if (slack > 0 && std::isfinite(number)) {
      result.include(number - slack);
      number += slack;
    }
    return result.include(number);
  }
  auto tryAt = [&](double bound) {
    operands[operands.size() - open.size()] = bound;
    includeBounds(op, open.drop_front(), operands, result);
  };
  const Interval &next = open.front();
  tryAt(next.low);
  if (next.low < next.high)
    tryAt(next.high);
  if (next.low < 0 && next.high > 0)
    tryAt(0);
}

static Interval apply(const ScalarOp &op, ArrayRef<Interval> operands,
                      Type type) {
  auto values = llvm::map_to_vector<3>(
      operands, [](const Interval &operand) { return operand.value; });
  double value = op.compute(values.data());
  Interval result{value, value, value};
  includeBounds(op, operands, values, result);
  auto floatType = dyn_cast<FloatType>(type);
  if (!floatType)
    return result;
  auto round = [&](double number, double direction) {
    number *= 1 + (number < 0 ? -direction : direction) * op.slack;
    return roundTo(floatType, number);
  };
  return {round(value, 0), round(result.low, -1), round(result.high, 1)};
}

Approximation
EpilogueEvaluator::evaluate(ArrayRef<Approximation> arguments) const {
  SmallVector<Interval, 32> values;
  for (const Approximation &argument : arguments)
    values.push_back({argument.value, argument.getLow(), argument.getHigh()});
  for (const Step &step : steps) {
    auto operands = llvm::map_to_vector<3>(
        step.operands, [&](unsigned number) { return values[number]; });
    values.push_back(apply(step.op, operands, step.type));
  }
  auto [value, low, high] = values[yielded];
  return Approximation::within(value, low, high);
}
