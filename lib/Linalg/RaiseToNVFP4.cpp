//===- RaiseToNVFP4.cpp - From linalg to nvfp4.matmul ---------------------===//

#include "ElementSources.h"
#include "Fusion.h"
#include "ScaledContraction.h"
#include "Utils.h"

#include "nvfp4/Dialect/NVFP4/Conversions.h"
#include "nvfp4/Linalg/Passes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_RAISETONVFP4PASS
#include "nvfp4/Linalg/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using linalg::LinalgOp;

/// The ops that have been created.
using Matmuls = SmallVector<Operation *>;

/// Returns the op that rounds `op`'s result to 16 bits, if nothing else reads
/// it.
static Operation *findRounding(LinalgOp op, ElementSources &sources) {
  Operation *reader = getOnlyReader(op);
  if (!reader || reader->getNumResults() != 1)
    return nullptr;
  Value rounded = reader->getResult(0);
  auto truncate = sources.find(rounded).getDefiningOp<arith::TruncFOp>();
  if (!truncate || truncate.getRoundingmode() ||
      !isOutputType(getElementTypeOrSelf(rounded)) ||
      sources.find(truncate.getIn()) != op->getResult(0))
    return nullptr;
  return reader;
}

static Value transpose(ImplicitLocOpBuilder &b, Value source, Value dest,
                       ArrayRef<int64_t> permutation) {
  return linalg::TransposeOp::create(b, source, dest, permutation)
      ->getResult(0);
}

static Value createTransposedEmpty(ImplicitLocOpBuilder &b, Value like,
                                   ArrayRef<int64_t> permutation) {
  return tensor::EmptyOp::create(
      b,
      applyPermutation(tensor::getMixedSizes(b, b.getLoc(), like), permutation),
      getElementTypeOrSelf(like));
}

static Value collapse(ImplicitLocOpBuilder &b, Value source,
                      const Arrangement &arrangement) {
  if (!arrangement.collapses())
    return source;
  return b.createOrFold<tensor::CollapseShapeOp>(source, arrangement.groups);
}

static Value createMatrix(ImplicitLocOpBuilder &b,
                          const ArrangedFactor &factor) {
  const Arrangement &arrangement = factor.arrangement;
  Value tensor = factor.tensor;
  if (arrangement.transposes())
    tensor = transpose(
        b, tensor, createTransposedEmpty(b, tensor, arrangement.permutation),
        arrangement.permutation);
  return collapse(b, tensor, arrangement);
}

static QuantizedOperand createOperand(ImplicitLocOpBuilder &b, StringRef name,
                                      const ScaledMatrix &matrix) {
  Value values = createMatrix(b, matrix.values);
  if (!matrix.values.isDequantized)
    values = createPack(b, values);
  return {name, values, createMatrix(b, matrix.scales),
          matrix.values.multiplier, matrix.values.divisor};
}

/// Computes the product into `dest`, which has the shape of the linalg result.
static Value createProduct(ImplicitLocOpBuilder &b,
                           const ScaledContraction &contraction, Value dest,
                           Matmuls &matmuls) {
  Problem problem{createOperand(b, "lhs", contraction.lhs),
                  {createOperand(b, "rhs", contraction.rhs)}};

  const Arrangement &arrangement = contraction.result;
  Value ordered = arrangement.transposes()
                      ? createTransposedEmpty(b, dest, arrangement.permutation)
                      : dest;
  problem.out = {"outs", collapse(b, ordered, arrangement)};
  Value product = MatmulOp::create(b, problem).getResult(0);
  matmuls.push_back(product.getDefiningOp());
  if (arrangement.collapses())
    product = tensor::ExpandShapeOp::create(
        b, ordered.getType(), product, arrangement.groups,
        tensor::getMixedSizes(b, b.getLoc(), ordered));
  if (arrangement.transposes())
    product = transpose(b, product, dest,
                        invertPermutationVector(arrangement.permutation));
  return product;
}

/// Creates what replaces `op`, and returns the op that has lost its users.
static Operation *raise(LinalgOp op, const ScaledContraction &contraction,
                        ElementSources &sources, Matmuls &matmuls) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value init = op.getDpsInits().front();
  if (!matchPattern(sources.find(init), m_AnyZeroFloat())) {
    Value product = createProduct(
        b, contraction, createEmptyLike(b, init, b.getF32Type()), matmuls);
    op->replaceAllUsesWith(
        linalg::AddOp::create(b, ValueRange{init, product}, init));
    return op;
  }

  Operation *replaced = op;

  if (Operation *rounding = findRounding(op, sources)) {
    replaced = rounding;
    b.setInsertionPoint(rounding);
  }
  // The product goes where the rounding would have gone, or else the zeros.
  Value overwritten = replaced == op ? init : replaced->getResult(0);
  auto writer = overwritten.getDefiningOp<DestinationStyleOpInterface>();
  Value dest =
      writer ? writer.getTiedOpOperand(cast<OpResult>(overwritten))->get()
             : createEmptyLike(b, init, getElementTypeOrSelf(overwritten));
  replaced->replaceAllUsesWith(
      ValueRange{createProduct(b, contraction, dest, matmuls)});
  return replaced;
}

namespace {
struct RaiseToNVFP4Pass : nvfp4::impl::RaiseToNVFP4PassBase<RaiseToNVFP4Pass> {
  using Base::Base;

  LogicalResult checkSign(LinalgOp op, StringRef name, const Factor &scales,
                          ElementSources &sources) {
    if (assumeNonNegativeScales || scales.isDequantized ||
        sources.isNonNegative(scales.tensor))
      return success();
    return declineToRaise(op) << "the scales of " << name
                              << " may be negative; if they never are, set the "
                                 "option 'assume-non-negative-scales'";
  }

  void runOnOperation() override {
    FactorFinder finder;
    ElementSources sources;
    SmallVector<Operation *> replaced;
    Matmuls matmuls;
    for (LinalgOp op : findReductionsOfFP4(getOperation())) {
      FailureOr<ScaledContraction> contraction =
          matchScaledContraction(op, finder);
      if (succeeded(contraction) &&
          succeeded(checkSign(op, "lhs", contraction->lhs.scales, sources)) &&
          succeeded(checkSign(op, "rhs", contraction->rhs.scales, sources)))
        replaced.push_back(raise(op, *contraction, sources, matmuls));
    }
    DenseSet<Operation *> unerased(llvm::from_range, matmuls);
    eraseUnread(replaced, [&](Operation *op) { unerased.erase(op); });
    llvm::erase_if(matmuls,
                   [&](Operation *op) { return !unerased.contains(op); });
    fuseScaling(matmuls);
  }
};
} // namespace
