//===- Decompose.cpp - From nvfp4 ops to upstream ones --------------------===//

#include "nvfp4/Dialect/NVFP4/Conversions.h"
#include "nvfp4/Dialect/NVFP4/Format.h"
#include "nvfp4/Linalg/Passes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "nvfp4/Linalg/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;

static bool isTensor(Value value) { return isa<TensorType>(value.getType()); }

/// Returns the types of the results of an op that writes `out`.
static SmallVector<Type, 1> getResultTypes(Value out) {
  return SmallVector<Type, 1>(isTensor(out), out.getType());
}

/// Returns what holds the output of `op`: its result, or the buffer it wrote.
static Value getOutput(DestinationStyleOpInterface op) {
  return op->getNumResults() ? op->getResult(0) : op.getDpsInits().front();
}

/// Sets each element of `out` to what `compute` makes of those of `inputs`.
static linalg::GenericOp
createMap(ImplicitLocOpBuilder &b, ValueRange inputs, Value out,
          function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> compute) {
  int64_t rank = cast<ShapedType>(out.getType()).getRank();
  SmallVector<AffineMap> maps(inputs.size() + 1,
                              b.getMultiDimIdentityMap(rank));
  SmallVector<utils::IteratorType> loops(rank, utils::IteratorType::parallel);
  return linalg::GenericOp::create(
      b, getResultTypes(out), inputs, out, maps, loops,
      [&](OpBuilder &builder, Location loc, ValueRange elements) {
        ImplicitLocOpBuilder body(loc, builder);
        linalg::YieldOp::create(body, compute(body, elements.drop_back()));
      });
}

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

namespace {
/// Gathers elements. Indexing maps could say the same with `floordiv` and
/// `mod`, but linalg cannot tile those.
class GatheringReader : public ElementReader {
public:
  explicit GatheringReader(ImplicitLocOpBuilder &b) : b(b) {}

  Value read(Value input, ValueRange indices) override {
    Value element =
        isTensor(input)
            ? tensor::ExtractOp::create(b, input, indices).getResult()
            : memref::LoadOp::create(b, input, indices).getResult();
    if (element.getType().getIntOrFloatBitWidth() > 8)
      return element;
    Type bits = b.getIntegerType(element.getType().getIntOrFloatBitWidth());
    if (element.getType() != bits)
      element = arith::BitcastOp::create(b, bits, element);
    return bits.isInteger(8)
               ? element
               : arith::ExtUIOp::create(b, b.getI8Type(), element);
  }

  Value getSize(Value input, int64_t dim) override {
    return linalg::createOrFoldDimOp(b, b.getLoc(), input, dim);
  }

private:
  ImplicitLocOpBuilder &b;
};
} // namespace

static void decompose(ConversionOpInterface op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<Value> results;
  OperandRange outs =
      cast<DestinationStyleOpInterface>(op.getOperation()).getDpsInits();
  for (unsigned number : llvm::seq(outs.size())) {
    Value out = outs[number];
    int64_t rank = cast<ShapedType>(out.getType()).getRank();
    linalg::GenericOp map =
        createMap(b, {}, out, [&](ImplicitLocOpBuilder &body, ValueRange) {
          SmallVector<Value> indices;
          for (int64_t dim = 0; dim < rank; ++dim)
            indices.push_back(linalg::IndexOp::create(body, dim));
          GatheringReader reader(body);
          return op.buildElement(body, number, indices, reader);
        });
    llvm::append_range(results, map.getResults());
  }
  op->replaceAllUsesWith(results);
  op->erase();
}

//===----------------------------------------------------------------------===//
// Matmuls
//===----------------------------------------------------------------------===//

namespace {
/// Decomposes one problem into `nvfp4.dequantize` and linalg ops.
class ProblemDecomposer {
public:
  ProblemDecomposer(ImplicitLocOpBuilder &b, const Problem &problem)
      : b(b), problem(problem) {}

  /// Returns what holds the output.
  Value decompose();

private:
  SmallVector<OpFoldResult> getSizes(Value value);
  Value createTemporary(ArrayRef<OpFoldResult> sizes);
  Value dequantize(const QuantizedOperand &input);
  Value multiply(Value lhs, Value rhs);

  ImplicitLocOpBuilder &b;
  const Problem &problem;
  SmallVector<Value> allocations;
};
} // namespace

SmallVector<OpFoldResult> ProblemDecomposer::getSizes(Value value) {
  return isTensor(value) ? tensor::getMixedSizes(b, b.getLoc(), value)
                         : memref::getMixedSizes(b, b.getLoc(), value);
}

Value ProblemDecomposer::createTemporary(ArrayRef<OpFoldResult> sizes) {
  auto buffer = dyn_cast<MemRefType>(problem.out.values.getType());
  if (!buffer)
    return tensor::EmptyOp::create(b, sizes, b.getF32Type());
  return allocations.emplace_back(memref::AllocOp::create(
      b, sizes, b.getF32Type(), buffer.getMemorySpace()));
}

Value ProblemDecomposer::dequantize(const QuantizedOperand &input) {
  SmallVector<OpFoldResult> sizes = getSizes(input.values);
  if (auto bytes = dyn_cast<Value>(sizes.back()))
    sizes.back() =
        arith::MulIOp::create(b, bytes,
                              arith::ConstantIndexOp::create(b, kValuesPerByte))
            .getResult();
  else
    sizes.back() =
        b.getIndexAttr(*getConstantIntValue(sizes.back()) * kValuesPerByte);
  Value out = createTemporary(sizes);
  return getOutput(DequantizeOp::create(b, getResultTypes(out), input.values,
                                        input.scales, /*multiplier=*/Value(),
                                        /*divisor=*/Value(), out,
                                        /*stream=*/Value()));
}

Value ProblemDecomposer::multiply(Value lhs, Value rhs) {
  Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
  Value sum = getOutput(linalg::FillOp::create(
      b, zero, createTemporary(getSizes(problem.out.values))));

  AffineExpr batch, m, n, k;
  bindDims(b.getContext(), m, n, k);
  SmallVector<SmallVector<AffineExpr, 4>> indices{{m, k}, {n, k}, {m, n}};
  if (problem.isBatched()) {
    bindDims(b.getContext(), batch, m, n, k);
    indices = {{batch, m, k}, {batch, n, k}, {batch, m, n}};
  }
  ArrayAttr maps = b.getAffineMapArrayAttr(
      AffineMap::inferFromExprList(indices, b.getContext()));
  return getOutput(linalg::ContractOp::create(b, getResultTypes(sum),
                                              ValueRange{lhs, rhs}, sum, maps));
}

static Value createSwiGLU(ImplicitLocOpBuilder &b, Value gate, Value up) {
  Value one = arith::ConstantOp::create(b, b.getF32FloatAttr(1));
  Value power = math::ExpOp::create(b, arith::NegFOp::create(b, gate));
  Value silu =
      arith::DivFOp::create(b, gate, arith::AddFOp::create(b, one, power));
  return arith::MulFOp::create(b, silu, up);
}

Value ProblemDecomposer::decompose() {
  // The contraction itself extends a 16-bit operand.
  Value lhs = problem.lhs.scales ? dequantize(problem.lhs) : problem.lhs.values;
  SmallVector<Value> products;
  for (const QuantizedOperand &rhs : problem.rhs)
    products.push_back(multiply(lhs, dequantize(rhs)));

  Type type = getElementTypeOrSelf(problem.out.values);
  linalg::GenericOp last = createMap(
      b, products, problem.out.values,
      [&](ImplicitLocOpBuilder &body, ValueRange sums) -> Value {
        Value exact =
            sums.size() == 1 ? sums[0] : createSwiGLU(body, sums[0], sums[1]);
        return type.isF32() ? exact
                            : arith::TruncFOp::create(body, type, exact);
      });
  for (Value allocation : allocations)
    memref::DeallocOp::create(b, allocation);
  return getOutput(last);
}

static void decompose(MatmulOpInterface op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<Value> outputs;
  for (const Problem &problem : op.getProblems())
    outputs.push_back(ProblemDecomposer(b, problem).decompose());
  op->replaceAllUsesWith(ArrayRef(outputs).take_front(op->getNumResults()));
  op->erase();
}

namespace {
struct DecomposePass : nvfp4::impl::DecomposePassBase<DecomposePass> {
  void runOnOperation() override {
    getOperation()->walk([](MatmulOpInterface op) { decompose(op); });
    getOperation()->walk([](ConversionOpInterface op) { decompose(op); });
  }
};
} // namespace
