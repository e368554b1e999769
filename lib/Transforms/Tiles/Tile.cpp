//===- Tile.cpp - From matmuls to tile programs ---------------------------===//

#include "OperandTypes.h"
#include "WidenLhs.h"
#include "nvfp4/Dialect/NVFP4/Format.h"
#include "nvfp4/Transforms/KernelBuilder.h"
#include "nvfp4/Transforms/KernelModule.h"
#include "nvfp4/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_TILEPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

/// Returns the types of a problem's operands, with each size of the values and
/// the output static if any operand fixes it.
static SmallVector<MemRefType> getRefinedTypes(const Problem &problem,
                                               ProblemSizes sizes) {
  int64_t bytes =
      ShapedType::isDynamic(sizes.k) ? sizes.k : sizes.k / kValuesPerByte;
  SmallVector<MemRefType> types;
  for (auto [number, input] : llvm::enumerate(problem.getInputs())) {
    if (!input.scales) {
      types.push_back(cast<MemRefType>(input.values.getType()));
      continue;
    }
    types.push_back(refineType(input.values, sizes.batch,
                               number ? sizes.n : sizes.m, bytes));
    types.push_back(cast<MemRefType>(input.scales.getType()));
  }
  types.push_back(
      refineType(problem.out.values, sizes.batch, sizes.m, sizes.n));
  return types;
}

namespace {
/// Builds the loops of one kernel.
class TileProgramBuilder {
public:
  TileProgramBuilder(KernelOp kernel, MatmulOpInterface op, bool hasTail)
      : b(kernel), kernel(kernel), op(op), schedule(getSchedule(kernel)),
        hasTail(hasTail) {}

  void build() {
    b.setInsertionPointToStart(kernel.getBody());
    b.forEachProblem(kernel, [&](Int problem) { buildProblem(problem); });
  }

private:
  /// One step's values and scales of one input.
  struct ScaledTile {
    Value values, scales;
    /// Where the tile's rows start among the scales, if not always at 0.
    Value scaleRow;
  };

  void buildProblem(Value problem) {
    operands = b.getOperands(kernel, problem);
    Value depth = b.dim(getInput(1).front(), -1) * kValuesPerByte;
    extents = schedule.orient(schedule.getTileM(), schedule.getTileN());
    b.forEachTile(operands.back(), extents[0], extents[1],
                  [&](ValueRange first) {
                    origin = first;
                    buildStore(buildDepthLoop(depth));
                  });
  }

  /// Returns an input's values and its scales, which a wide lhs does not have.
  ArrayRef<Value> getInput(int64_t input) {
    ArrayRef<Value> inputs = ArrayRef(operands).drop_back();
    return inputs.drop_back(2 * (op.getNumProducts() - input)).take_back(2);
  }

  /// Returns one accumulator for each right operand.
  ValueRange buildDepthLoop(Value depth) {
    Value zero = b.zero(RankedTensorType::get(
        {schedule.getTileM(), schedule.getTileN()}, b.getF32Type()));
    Value begin = b.index(0), step = b.index(schedule.getTileK());
    auto loop = scf::ForOp::create(
        b, begin, depth, step, SmallVector<Value>(op.getNumProducts(), zero));

    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(loop.getBody());
    Value k = loop.getInductionVar();
    Value remaining = hasTail ? Value(b.wrap(depth) - k) : nullptr;
    SmallVector<ScaledTile> tiles;
    for (int64_t input : llvm::seq(1 + op.getNumProducts()))
      tiles.push_back(buildLoads(input, k));

    SmallVector<Value> sums;
    for (auto [acc, rhs] :
         llvm::zip_equal(loop.getRegionIterArgs(), llvm::drop_begin(tiles))) {
      auto [mSide, nSide] = schedule.orient(tiles.front(), rhs);
      sums.push_back(MmaOp::create(b, acc, mSide.values, mSide.scales,
                                   nSide.values, nSide.scales, nSide.scaleRow,
                                   remaining));
    }
    scf::YieldOp::create(b, sums);
    return loop.getResults();
  }

  /// Input 0 has the output's rows, and the others have its columns.
  ScaledTile buildLoads(int64_t input, Value k) {
    bool isRhs = input > 0;
    Int row = b.wrap(ArrayRef(origin).take_back(2)[isRhs]);
    int64_t rows = extents[isRhs], depth = schedule.getTileK();
    auto load = [&](Value source, Value firstRow, ArrayRef<int64_t> shape,
                    Type element) -> Value {
      SmallVector<Value> indices(ArrayRef(origin).drop_back(2));
      indices.append({firstRow, k});
      return LoadOp::create(b, RankedTensorType::get(shape, element), source,
                            indices, Axes::None,
                            isRhs ? *schedule.rhsCache : *schedule.lhsCache);
    };

    ScaledTile tile;
    ArrayRef<Value> sources = getInput(input);
    if (sources.size() == 1) {
      tile.values = load(sources[0], row, {rows, depth},
                         getElementTypeOrSelf(sources[0]));
      return tile;
    }
    tile.values =
        load(sources[0], row, {rows, depth}, b.getType<Float4E2M1FNType>());
    if (rows % kAtomRows) {
      tile.scaleRow = row % kAtomRows;
      row = row - tile.scaleRow;
    }
    int64_t scaleRows = llvm::alignTo(rows, kAtomRows);
    tile.scales = load(sources[1], row, {scaleRows, depth / kValuesPerScale},
                       b.getType<Float8E4M3FNType>());
    return tile;
  }

  void buildStore(ValueRange accs) {
    auto store = StoreOp::create(b, accs, operands.back(), origin,
                                 /*written=*/nullptr, *schedule.swap);
    Block *epilogue = b.createBlock(&store.getEpilogue());
    for (size_t i = 0; i < accs.size(); ++i)
      epilogue->addArgument(b.getF32Type(), b.getLoc());

    Value result = epilogue->getArgument(0);
    if (isa<GatedMatmulOp>(op))
      result = arith::MulFOp::create(b, SiluOp::create(b, result),
                                     epilogue->getArgument(1));
    Type element = store.getDest().getType().getElementType();
    if (element != result.getType())
      result = arith::TruncFOp::create(b, element, result);
    YieldOp::create(b, result);
  }

  KernelBuilder b;
  KernelOp kernel;
  MatmulOpInterface op;
  const Schedule &schedule;
  /// Whether the last K tile of some problem may be partial.
  bool hasTail;

  SmallVector<Value> operands;
  /// The output tile's first element, and its rows and columns.
  SmallVector<Value> origin;
  std::array<int64_t, 2> extents{};
};

struct TilePass : nvfp4::impl::TilePassBase<TilePass> {
  void runOnOperation() override {
    KernelModule kernels(getOperation());
    for (MatmulOpInterface op : collect<MatmulOpInterface>(getOperation()))
      if (failed(kernels.verifyCanLaunch(op)) || failed(tile(op, kernels)))
        return signalPassFailure();
  }

  static LogicalResult tile(MatmulOpInterface op, KernelModule &kernels) {
    SmallVector<Problem, 1> problems = op.getProblems();
    if (problems.empty()) {
      op.erase();
      return success();
    }
    for (const Problem &problem : problems)
      for (Value buffer : problem.getOperands())
        if (auto type = dyn_cast<MemRefType>(buffer.getType());
            !type || !type.isStrided())
          return op.emitOpError()
                 << "expected strided memrefs, but got " << buffer.getType();
    for (const OperandShape &operand : problems.front().getShapes().operands)
      if (!llvm::is_contained({OperandKind::Values, OperandKind::WideValues,
                               OperandKind::BlockedScales, OperandKind::Floats},
                              operand.kind) ||
          (operand.isWritten && operand.kind != OperandKind::Floats) ||
          op.getEpilogueBody())
        return op.emitOpError() << "cannot be lowered with " << operand.name;
    if (!op.getScheduleAttr())
      return op.emitOpError("needs a schedule; run --nvfp4-select-schedule");

    Schedule schedule =
        completeSchedule(op.getScheduleAttr().getValue(), op.getNumProducts());
    bool hasTail = llvm::any_of(problems, [&](const Problem &problem) {
      int64_t k = problem.getSizes().k;
      return ShapedType::isDynamic(k) || k % schedule.getTileK();
    });
    SmallVector<Value> widened;
    if (schedule.target->tensorCore == TensorCore::Wgmma) {
      FailureOr<SmallVector<Value>> buffers =
          widenLhs(op, problems, schedule, kernels);
      if (failed(buffers))
        return failure();
      widened = *buffers;
    } else if (!problems.front().lhs.scales) {
      return op.emitOpError()
             << "has a 16-bit lhs, which " << schedule.target->name
             << " cannot multiply by NVFP4; quantize it first";
    }

    SmallVector<Value> buffers;
    SmallVector<SmallVector<MemRefType>> types;
    for (auto [number, problem] : llvm::enumerate(problems)) {
      // A widened lhs is padded, and no longer tells K.
      ProblemSizes sizes = problem.getSizes();
      if (!widened.empty())
        problem.lhs.values = widened[number], problem.lhs.scales = nullptr;
      types.push_back(getRefinedTypes(problem, sizes));
      buffers.append(problem.getOperands());
    }
    OwningOpRef<KernelOp> kernel =
        createKernel(op, schedule, joinTypes(types), problems.size());
    TileProgramBuilder(*kernel, op, hasTail).build();
    FailureOr<SymbolRefAttr> symbol = kernels.insert(std::move(kernel));
    if (failed(symbol))
      return failure();

    KernelBuilder b(op);
    LaunchOp::create(b, *symbol, buffers, op.getStream(), op.getWorkspace());
    op.erase();
    return success();
  }
};
} // namespace
