//===- MatmulElements.cpp - From sums to a result -------------------------===//

#include "nvfp4/Dialect/NVFP4/MatmulElements.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::nvfp4;

static Value buildOne(ImplicitLocOpBuilder &b) {
  return arith::ConstantOp::create(b, b.getF32FloatAttr(1));
}

Value nvfp4::buildGlobalScale(ImplicitLocOpBuilder &b, Value multiplier,
                              Value divisor) {
  if (!multiplier)
    multiplier = buildOne(b);
  return divisor ? arith::DivFOp::create(b, multiplier, divisor) : multiplier;
}

/// Returns the `f64` product of those `numbers` that are not null, if any.
static Value multiplyWide(ImplicitLocOpBuilder &b, ArrayRef<Value> numbers) {
  Value product;
  for (Value number : numbers) {
    if (!number)
      continue;
    Value wide = arith::ExtFOp::create(b, b.getF64Type(), number);
    product = product ? arith::MulFOp::create(b, product, wide) : wide;
  }
  return product;
}

GlobalFactor::GlobalFactor(ImplicitLocOpBuilder &b, ArrayRef<Value> multipliers,
                           ArrayRef<Value> divisors) {
  auto isGiven = [](Value number) { return number != nullptr; };
  if (llvm::none_of(divisors, isGiven) &&
      llvm::count_if(multipliers, isGiven) < 2) {
    const Value *only = llvm::find_if(multipliers, isGiven);
    rest = only == multipliers.end() ? nullptr : *only;
    return;
  }
  auto constant = [&](Type type, double value) -> Value {
    return arith::ConstantOp::create(b, b.getFloatAttr(type, value));
  };
  Type wide = b.getF64Type();
  Value factor = multiplyWide(b, multipliers);
  if (Value divisor = multiplyWide(b, divisors))
    factor =
        arith::DivFOp::create(b, factor ? factor : constant(wide, 1), divisor);

  // Both parts then move a number the same way, so neither step overflows or
  // underflows unless the result does.
  constexpr double large = 0x1p120, small = 1 / large;
  Value size = math::AbsFOp::create(b, factor);
  Value isLarge = arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, size,
                                        constant(wide, large));
  Value isSmall = arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, size,
                                        constant(wide, small));
  auto choose = [&](Type type, double ifLarge) -> Value {
    Value up = constant(type, ifLarge), down = constant(type, 1 / ifLarge);
    Value otherwise =
        arith::SelectOp::create(b, isSmall, down, constant(type, 1));
    return arith::SelectOp::create(b, isLarge, up, otherwise);
  };
  power = choose(b.getF32Type(), large);
  rest = arith::TruncFOp::create(
      b, b.getF32Type(), arith::MulFOp::create(b, factor, choose(wide, small)));
}

GlobalFactor::GlobalFactor(ImplicitLocOpBuilder &b, const QuantizedOperand &lhs,
                           const QuantizedOperand &rhs,
                           function_ref<Value(Value)> read) {
  SmallVector<Value> numbers;
  for (Value scale : {lhs.multiplier, rhs.multiplier, lhs.divisor, rhs.divisor})
    numbers.push_back(scale ? read(scale) : nullptr);
  *this = {b, ArrayRef(numbers).take_front(2), ArrayRef(numbers).take_back(2)};
}

Value GlobalFactor::apply(ImplicitLocOpBuilder &b, Value number) const {
  // Another power of two may join this one without changing the result.
  if (power)
    number =
        arith::MulFOp::create(b, number, power, arith::FastMathFlags::reassoc);
  return rest ? arith::MulFOp::create(b, number, rest) : number;
}

/// `tanh.approx` would take one instruction fewer, but is not accurate enough.
static Value buildSilu(ImplicitLocOpBuilder &b, Value x) {
  auto flags = arith::FastMathFlags::afn | arith::FastMathFlags::arcp;
  Value power = math::ExpOp::create(b, arith::NegFOp::create(b, x), flags);
  Value divisor = arith::AddFOp::create(b, power, buildOne(b));
  return arith::DivFOp::create(b, x, divisor, flags);
}

Value nvfp4::buildEpilogue(ImplicitLocOpBuilder &b, Block *epilogue,
                           ValueRange arguments) {
  if (epilogue) {
    IRMapping mapping;
    mapping.map(epilogue->getArguments(), arguments);
    for (Operation &op : epilogue->without_terminator())
      b.clone(op, mapping);
    return mapping.lookup(epilogue->getTerminator()->getOperand(0));
  }
  if (arguments.size() == 1)
    return arguments[0];
  return arith::MulFOp::create(b, buildSilu(b, arguments[0]), arguments[1]);
}
