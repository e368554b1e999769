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

Value nvfp4::buildGlobalFactor(ImplicitLocOpBuilder &b,
                               ArrayRef<QuantizedOperand> matrices,
                               function_ref<Value(Value)> read) {
  auto multiply = [&](Value QuantizedOperand::*part) {
    Value product;
    for (const QuantizedOperand &matrix : matrices)
      if (Value scale = matrix.*part)
        product = product ? arith::MulFOp::create(b, product, read(scale))
                          : read(scale);
    return product;
  };
  Value multiplier = multiply(&QuantizedOperand::multiplier);
  Value divisor = multiply(&QuantizedOperand::divisor);
  if (!divisor)
    return multiplier;
  return arith::DivFOp::create(b, multiplier ? multiplier : buildOne(b),
                               divisor);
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
