//===- Fragments.cpp - Operands that live in registers --------------------===//

#include "nvfp4/Transforms/Fragments.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

static Value multiply(KernelBuilder &b, Value vector, double factor) {
  auto type = cast<VectorType>(vector.getType());
  Value factors = arith::ConstantOp::create(
      b, DenseElementsAttr::get(type,
                                b.getFloatAttr(type.getElementType(), factor)));
  return arith::MulFOp::create(b, vector, factors);
}

std::array<Value, 2> nvfp4::decodeScales(KernelBuilder &b, Value bytes,
                                         Type element) {
  // A scale carries as much of the factor that unpacking leaves out as it can
  // without overflowing.
  int bias = APFloat::semanticsMaxExponent(
      cast<FloatType>(element).getFloatSemantics());
  double factor = std::ldexp(1.0, bias - 1) / kDecodeDeficit;
  Value scales =
      UnpackScalesOp::create(b, VectorType::get(2, b.getF16Type()), bytes);
  if (element.isF16()) {
    scales = multiply(b, scales, factor);
  } else {
    scales =
        arith::ExtFOp::create(b, VectorType::get(2, b.getF32Type()), scales);
    scales = arith::TruncFOp::create(b, VectorType::get(2, element),
                                     multiply(b, scales, factor));
  }
  auto repeat = [&](int64_t index) -> Value {
    return b.shuffle(scales, scales,
                     SmallVector<int64_t>(kValuesPerWord, index));
  };
  return {repeat(0), repeat(1)};
}

Value nvfp4::decodeWord(KernelBuilder &b, Value word, Value scale) {
  return arith::MulFOp::create(
      b, UnpackValuesOp::create(b, scale.getType(), word), scale);
}

Value nvfp4::restoreDeficit(KernelBuilder &b, Value vector) {
  return multiply(b, vector, kDecodeDeficit);
}
