//===- Fuse.cpp - From two matmuls and a SiLU to one op -------------------===//

#include "Utils.h"

#include "nvfp4/Dialect/NVFP4/NVFP4.h"
#include "nvfp4/Linalg/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_FUSEPASS
#include "nvfp4/Linalg/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;

static bool isConstant(Value value, double number) {
  APFloat constant(0.0);
  return matchPattern(value, m_ConstantFloat(&constant)) &&
         constant.isExactlyValue(number);
}

/// Returns true if two values are computed alike, and so are equal.
static bool areEquivalent(Value x, Value y) {
  if (x == y)
    return true;
  auto first = dyn_cast<OpResult>(x), second = dyn_cast<OpResult>(y);
  if (!first || !second || first.getResultNumber() != second.getResultNumber())
    return false;
  Operation *a = first.getOwner(), *b = second.getOwner();
  // What a body's values stand for is settled when the body is compared.
  DenseMap<Value, Value> bound;
  return isMemoryEffectFree(a) &&
         OperationEquivalence::isEquivalentTo(
             a, b,
             [&](Value p, Value q) {
               return success(bound.lookup(p) == q || areEquivalent(p, q));
             },
             [&](Value p, Value q) { bound[p] = q; },
             OperationEquivalence::IgnoreLocations);
}

namespace {
/// Matches `g / (1 + exp(-g)) * u`, with its products and quotients in any
/// order, where `g` and `u` are the results of matmuls.
class SwiGLUMatcher {
public:
  bool match(Value root);

  MatmulOp gate, up;
  /// What gives the products their shape, if they have more than the matmuls'.
  tensor::ExpandShapeOp expansion;
  /// Every op from the matmuls to the root.
  SetVector<Operation *> ops;

private:
  Value resolve(Value value);
  template <typename OpTy>
  OpTy resolveTo(Value value) {
    return resolve(value).getDefiningOp<OpTy>();
  }
  /// Returns one operand of `op` if the other is the constant `number`.
  Value getOtherThan(double number, Operation *op);
  MatmulOp matchMatmul(Value value);
  Value matchNegation(Value value);
  bool collectFactors(Value value, bool isDivisor);

  SmallVector<Value> factors, divisors;
  /// Bounds the search, since a value may be used many times over.
  int budget = 16;
};
} // namespace

/// Skips what only moves elements, or changes their precision.
Value SwiGLUMatcher::resolve(Value value) {
  while (true) {
    value = findElementSource(value, &ops);
    Operation *op = value.getDefiningOp();
    if (!op)
      return value;
    ops.insert(op);
    auto truncate = dyn_cast<arith::TruncFOp>(op);
    if (!(isa<arith::ExtFOp>(op) ||
          (truncate && !truncate.getRoundingmode())) ||
        !isOutputType(getElementTypeOrSelf(value)))
      return value;
    value = op->getOperand(0);
  }
}

Value SwiGLUMatcher::getOtherThan(double number, Operation *op) {
  for (unsigned side : {0, 1})
    if (op && isConstant(resolve(op->getOperand(side)), number))
      return op->getOperand(1 - side);
  return nullptr;
}

MatmulOp SwiGLUMatcher::matchMatmul(Value value) {
  value = resolve(value);
  if (auto expand = value.getDefiningOp<tensor::ExpandShapeOp>()) {
    expansion = expand;
    value = expand.getSrc();
  }
  auto matmul = value.getDefiningOp<MatmulOp>();
  if (matmul)
    ops.insert(matmul);
  return matmul;
}

Value SwiGLUMatcher::matchNegation(Value value) {
  if (auto negate = resolveTo<arith::NegFOp>(value))
    return negate.getOperand();
  if (auto subtract = resolveTo<arith::SubFOp>(value))
    return matchPattern(resolve(subtract.getLhs()), m_AnyZeroFloat())
               ? subtract.getRhs()
               : Value();
  return getOtherThan(-1, resolveTo<arith::MulFOp>(value));
}

bool SwiGLUMatcher::collectFactors(Value value, bool isDivisor) {
  if (--budget < 0)
    return false;
  value = resolve(value);
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<arith::MulFOp, arith::DivFOp>(op))
    return collectFactors(op->getOperand(0), isDivisor) &&
           collectFactors(op->getOperand(1),
                          isDivisor != isa<arith::DivFOp>(op));
  if (!isConstant(value, 1))
    (isDivisor ? divisors : factors).push_back(value);
  return true;
}

bool SwiGLUMatcher::match(Value root) {
  if (!collectFactors(root, /*isDivisor=*/false) || factors.size() != 2 ||
      divisors.size() != 1)
    return false;
  Value power = getOtherThan(1, divisors[0].getDefiningOp<arith::AddFOp>());
  math::ExpOp exp = power ? resolveTo<math::ExpOp>(power) : nullptr;
  Value argument = exp ? matchNegation(exp.getOperand()) : nullptr;
  if (!argument)
    return false;

  gate = matchMatmul(factors[0]);
  up = matchMatmul(factors[1]);
  MatmulOp activated = matchMatmul(argument);
  if (activated == up)
    std::swap(gate, up);
  return gate && up && gate != up && activated == gate;
}

/// Emits a remark if the matched ops cannot become one.
static LogicalResult checkFusible(Operation *root, const SwiGLUMatcher &match) {
  auto decline = [&] {
    return mlir::emitRemark(root->getLoc(),
                            "not fused into nvfp4.gated_matmul: ");
  };
  MatmulOp gate = match.gate, up = match.up;
  if (!areEquivalent(gate.getLhs(), up.getLhs()) ||
      !areEquivalent(gate.getLhsScales(), up.getLhsScales()) ||
      failed(verifyCompatibleShape(gate.getOut()[0].getType(),
                                   up.getOut()[0].getType())))
    return decline() << "the matmuls do not share their lhs";
  for (MatmulOp matmul : {gate, up}) {
    if (matmul.getStream() || matmul.getWorkspace() || matmul.getScheduleAttr())
      return decline() << "a matmul has its own stream, workspace or schedule";
    if (matmul->getBlock() != root->getBlock())
      return decline() << "a matmul is in another block";
  }

  // Everything that is computed from the products must go, or they would stay.
  SetVector<Operation *> doomed(llvm::from_range,
                                ArrayRef<Operation *>{gate, up});
  for (size_t i = 0; i < doomed.size(); ++i)
    for (Operation *reader : getReaders(doomed[i])) {
      if (!match.ops.contains(reader)) {
        InFlightDiagnostic remark = decline();
        remark << "an intermediate result has another user";
        remark.attachNote(reader->getLoc()) << "used here";
        return remark;
      }
      if (reader != root)
        doomed.insert(reader);
    }
  return success();
}

static void fuse(Operation *root, const SwiGLUMatcher &match) {
  ImplicitLocOpBuilder b(root->getLoc(), root);
  MatmulOp gate = match.gate, up = match.up;
  Value result = root->getResult(0);
  Type elementType = getElementTypeOrSelf(result);

  // The program's own destination is kept, unless it is one of the products.
  auto styled = dyn_cast<DestinationStyleOpInterface>(root);
  Value out = styled ? styled.getDpsInits().front() : Value();
  if (!out || match.expansion || match.ops.contains(out.getDefiningOp()))
    out = createEmptyLike(b, gate.getOut()[0], elementType);
  Problem problem = gate.getProblems().front();
  problem.rhs.push_back(up.getProblems().front().rhs.front());
  problem.out.values = out;
  Value fused = GatedMatmulOp::create(b, problem).getResult(0);
  if (tensor::ExpandShapeOp expand = match.expansion) {
    fused = b.createOrFold<tensor::CastOp>(
        expand.getSrcType().clone(elementType), fused);
    fused = tensor::ExpandShapeOp::create(
        b, expand.getResultType().clone(elementType), fused,
        expand.getReassociationIndices(), expand.getMixedOutputShape());
  }
  result.replaceAllUsesWith(
      b.createOrFold<tensor::CastOp>(result.getType(), fused));
}

namespace {
struct FusePass : nvfp4::impl::FusePassBase<FusePass> {
  void runOnOperation() override {
    SmallVector<Operation *> candidates;
    getOperation()->walk([&](Operation *op) {
      if (op->getNumResults() == 1 &&
          isa<RankedTensorType>(op->getResultTypes()[0]) &&
          isOutputType(getElementTypeOrSelf(op->getResult(0))))
        candidates.push_back(op);
    });

    // Going backwards finds the last op first, such as a final rounding.
    SmallVector<Operation *> replaced;
    DenseSet<Operation *> fused;
    for (Operation *root : llvm::reverse(candidates)) {
      SwiGLUMatcher match;
      if (fused.contains(root) || !match.match(root->getResult(0)))
        continue;
      // Leave the match to an earlier op whose result others need too.
      if (llvm::any_of(match.ops, [&](Operation *op) {
            return op != root && op->getNumResults() == 1 &&
                   isa<TensorType>(op->getResultTypes()[0]) &&
                   getReaders(op).size() > 1 &&
                   SwiGLUMatcher().match(op->getResult(0));
          }))
        continue;
      fused.insert_range(match.ops);
      if (failed(checkFusible(root, match)))
        continue;
      fuse(root, match);
      replaced.push_back(root);
    }
    eraseUnread(replaced);
  }
};
} // namespace
