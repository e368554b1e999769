//===- SwiGLU.cpp - What a gated op does by default -----------------------===//

#include "SwiGLU.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::nvfp4;

/// Skips changes of precision, other than those to `f64`.
static Value resolve(Value value) {
  while (
      isa_and_nonnull<arith::ExtFOp, arith::TruncFOp>(value.getDefiningOp()) &&
      !value.getType().isF64())
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

static bool isConstant(Value value, double number) {
  APFloat constant(0.0);
  return matchPattern(resolve(value), m_ConstantFloat(&constant)) &&
         constant.isExactlyValue(number);
}

/// If `value` is an `OpTy` of the constant `number`, returns its other operand.
template <typename OpTy>
static Value getOtherThan(double number, Value value) {
  auto op = resolve(value).getDefiningOp<OpTy>();
  for (unsigned side : {0, 1})
    if (op && isConstant(op->getOperand(side), number))
      return op->getOperand(1 - side);
  return nullptr;
}

static Value matchNegation(Value value) {
  if (auto negate = resolve(value).getDefiningOp<arith::NegFOp>())
    return negate.getOperand();
  if (auto subtract = resolve(value).getDefiningOp<arith::SubFOp>())
    return matchPattern(resolve(subtract.getLhs()), m_AnyZeroFloat())
               ? subtract.getRhs()
               : Value();
  return getOtherThan<arith::MulFOp>(-1, value);
}

namespace {
/// A product and quotient of any number of values.
struct Fraction {
  bool collect(Value value, bool isDivisor) {
    if (--budget < 0)
      return false;
    value = resolve(value);
    Operation *op = value.getDefiningOp();
    if (isa_and_nonnull<arith::MulFOp, arith::DivFOp>(op))
      return collect(op->getOperand(0), isDivisor) &&
             collect(op->getOperand(1), isDivisor != isa<arith::DivFOp>(op));
    if (!isConstant(value, 1))
      (isDivisor ? divisors : factors).push_back(value);
    return true;
  }

  SmallVector<Value> factors, divisors;
  /// Bounds the search, since a value may be used many times over.
  int budget = 16;
};
} // namespace

bool nvfp4::isSwiGLU(Value result, Value gate, Value up) {
  Fraction fraction;
  if (!fraction.collect(result, /*isDivisor=*/false) ||
      fraction.factors.size() != 2 || fraction.divisors.size() != 1 ||
      !llvm::is_contained(fraction.factors, gate) ||
      !llvm::is_contained(fraction.factors, up))
    return false;
  Value power = getOtherThan<arith::AddFOp>(1, fraction.divisors[0]);
  auto exp = power ? resolve(power).getDefiningOp<math::ExpOp>() : nullptr;
  Value argument = exp ? matchNegation(exp.getOperand()) : nullptr;
  return argument && resolve(argument) == gate;
}
