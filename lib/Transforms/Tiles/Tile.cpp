//===- Tile.cpp - From matmuls to tile programs ---------------------------===//

#include "BuildStore.h"
#include "OperandTypes.h"
#include "Ragged.h"
#include "WidenLhs.h"
#include "nvfp4/Dialect/NVFP4/Format.h"
#include "nvfp4/Transforms/KernelBuilder.h"
#include "nvfp4/Transforms/KernelModule.h"
#include "nvfp4/Transforms/Partials.h"
#include "nvfp4/Transforms/Passes.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_TILEPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

namespace {
/// Builds the loops of one kernel.
class TileProgramBuilder {
public:
  /// The kernel's operands are like those of `model`.
  TileProgramBuilder(KernelOp kernel, MatmulOpInterface op,
                     const Problem &model, bool hasTail)
      : b(kernel), kernel(kernel), op(op), model(model),
        schedule(getSchedule(kernel)),
        extents(schedule.orient(schedule.getTileM(), schedule.getTileN())),
        hasTail(hasTail) {}

  void build() {
    b.setInsertionPointToStart(kernel.getBody());
    if (model.out.scales && !model.out.hasRowMajorScales())
      b.forEachProblem(kernel, [&](Int number) {
        readOperands(number);
        ClearPaddingOp::create(b, problem.out.scales, problem.out.values);
      });
    b.forEachProblem(kernel, [&](Int number) { buildProblem(number); });
  }

private:
  /// One step's values and scales of one input.
  struct ScaledTile {
    Value values, scales;
    /// Where the tile's rows start among the scales, if not always at 0.
    Value scaleRow;
  };

  void readOperands(Value number) {
    SmallVector<Value> operands = b.getOperands(kernel, number);
    partials = *schedule.streamK ? takePartials(operands) : nullptr;
    problem = model.withOperands(operands);
    if (schedule.widensBeforehand())
      slabRows = b.dim(problem.out.values, -2);
  }

  void buildProblem(Value number) {
    readOperands(number);
    const QuantizedOperand &out = problem.out;
    Value depth = b.dim(problem.rhs.front().values, -1) * kValuesPerByte;
    auto buildTile = [&](const TilePlace &tile) {
      place = tile;
      StoreBuilder store(b, op, problem, place.outer);
      store.build(buildDepthLoop(depth), place.dest, place.origin,
                  *schedule.swap, partials);
    };
    SmallVector<OpFoldResult> sizes =
        memref::getMixedSizes(b, b.getLoc(), out.values);
    if (out.scales)
      sizes.back() = getAsOpFoldResult(b.dim(out.values, -1) * kValuesPerByte);
    if (problem.isRagged())
      return forEachRaggedTile(b, kernel, problem, sizes.back(), buildTile);
    b.forEachTile(sizes, extents[0], extents[1], [&](ValueRange origin) {
      buildTile({problem.isBatched() ? origin[0] : nullptr, origin,
                 origin.take_back(2)[0], out.values});
    });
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
    tiles.push_back(buildLoads(problem.lhs, /*isRhs=*/false, k));
    for (const QuantizedOperand &rhs : problem.rhs)
      tiles.push_back(buildLoads(rhs, /*isRhs=*/true, k));

    SmallVector<Value> sums;
    for (auto [acc, rhs] :
         llvm::zip_equal(loop.getRegionIterArgs(), llvm::drop_begin(tiles))) {
      auto [mSide, nSide] = schedule.orient(tiles.front(), rhs);
      sums.push_back(MmaOp::create(
          b, acc, mSide.values, mSide.scales, nSide.values, nSide.scales,
          mSide.scaleRow, /*columns=*/Value(), nSide.scaleRow, remaining));
    }
    scf::YieldOp::create(b, sums);
    return loop.getResults();
  }

  /// A left operand has the output's rows, and a right one has its columns.
  ScaledTile buildLoads(const QuantizedOperand &input, bool isRhs, Value k) {
    Int row = b.wrap(ArrayRef(place.origin).take_back(2)[isRhs]);
    int64_t rows = extents[isRhs], depth = schedule.getTileK();
    auto load = [&](Value source, Value firstRow, ArrayRef<int64_t> shape,
                    Type element, Value slabRows = nullptr) -> Value {
      SmallVector<Value> indices;
      if (cast<MemRefType>(input.values.getType()).getRank() > 2)
        indices.push_back(place.outer);
      indices.append({firstRow, k});
      return LoadOp::create(b, RankedTensorType::get(shape, element), source,
                            indices, slabRows, Axes::None,
                            isRhs ? *schedule.rhsCache : *schedule.lhsCache);
    };

    ScaledTile tile;
    if (!input.scales) {
      tile.values = load(input.values, row, {rows, depth},
                         getElementTypeOrSelf(input.values), slabRows);
      return tile;
    }
    tile.values =
        load(input.values, row, {rows, depth}, b.getType<Float4E2M1FNType>());
    // Threads that widen can take an expert's scales from wherever they start.
    int64_t alignment = std::gcd(rows, kAtomRows);
    if (!isRhs && problem.isRagged() && *schedule.widenInKernel)
      alignment = 1;
    else if (!isRhs)
      row = b.wrap(place.scaleRow);
    if (alignment < kAtomRows) {
      tile.scaleRow = row % kAtomRows;
      row = row - tile.scaleRow;
    }
    int64_t scaleRows = llvm::alignTo(rows + kAtomRows - alignment, kAtomRows);
    tile.scales = load(input.scales, row, {scaleRows, depth / kValuesPerScale},
                       b.getType<Float8E4M3FNType>());
    return tile;
  }

  KernelBuilder b;
  KernelOp kernel;
  MatmulOpInterface op;
  const Problem &model;
  const Schedule &schedule;
  /// An output tile's rows and columns.
  std::array<int64_t, 2> extents;
  /// Whether the last K tile of some problem may be partial.
  bool hasTail;

  Problem problem;
  Value partials, slabRows;
  TilePlace place;
};
} // namespace

/// Reports what an earlier pass should have done, or what no pass can do.
static LogicalResult verifyCanTile(MatmulOpInterface op,
                                   ArrayRef<Problem> problems) {
  for (const Problem &problem : problems)
    for (Value buffer : problem.getOperands())
      if (auto type = dyn_cast<MemRefType>(buffer.getType());
          !type || !type.isStrided())
        return op.emitOpError()
               << "expected strided memrefs, but got " << buffer.getType();
  for (const OperandShape &operand : problems.front().getShapes().operands)
    if (operand.kind == OperandKind::RowMajorScales && !operand.isWritten)
      return op.emitOpError() << "cannot be lowered with " << operand.name;
  if (!op.getScheduleAttr())
    return op.emitOpError("needs a schedule; run --nvfp4-select-schedule");
  const Target &target = *op.getScheduleAttr().getValue().target;
  if (!problems.front().lhs.scales && !target.needsWidening())
    return op.emitOpError() << "has a 16-bit lhs, which " << target.name
                            << " cannot multiply by NVFP4; quantize it first";
  return success();
}

static LogicalResult launchTiled(MatmulOpInterface op, KernelModule &kernels) {
  SmallVector<Problem, 1> problems = op.getProblems();
  if (problems.empty())
    return success();
  if (failed(verifyCanTile(op, problems)))
    return failure();

  Schedule schedule =
      completeSchedule(op.getScheduleAttr().getValue(), op.getNumProducts());
  bool hasTail = llvm::any_of(problems, [&](const Problem &problem) {
    int64_t k = problem.getSizes().k;
    return ShapedType::isDynamic(k) || k % schedule.getTileK();
  });
  if (problems.front().isRagged() &&
      failed(prepareRagged(op, problems.front(), schedule, kernels)))
    return failure();
  // A widened lhs no longer tells M or K.
  auto extents = llvm::map_to_vector(problems, [](const Problem &problem) {
    return problem.getShapes().inferExtents();
  });
  SmallVector<Value> widened;
  if (schedule.widensBeforehand())
    widened = allocateWidened(op, problems);
  Value partials = *schedule.streamK ? createPartials(op, schedule) : nullptr;
  if (schedule.widensBeforehand() &&
      failed(widenLhs(op, problems, widened, partials, schedule, kernels)))
    return failure();

  SmallVector<Value> buffers;
  SmallVector<SmallVector<MemRefType>> types;
  for (auto [problem, known] : llvm::zip_equal(problems, extents)) {
    types.push_back(refineTypes(problem.getShapes(), known));
    if (schedule.widensBeforehand())
      types.back().front() = cast<MemRefType>(problem.lhs.values.getType());
    buffers.append(problem.getOperands());
    if (partials) {
      insertPartials(types.back(), cast<MemRefType>(partials.getType()));
      insertPartials(buffers, partials);
    }
  }
  OwningOpRef<KernelOp> kernel =
      createKernel(op, schedule, joinTypes(types), problems.size());
  TileProgramBuilder(*kernel, op, problems.front(), hasTail).build();
  return kernels.launch(op, std::move(kernel), buffers, op.getStream(),
                        op.getWorkspace());
}

namespace {
struct TilePass : nvfp4::impl::TilePassBase<TilePass> {
  void runOnOperation() override {
    KernelModule kernels(getOperation());
    for (MatmulOpInterface op : collect<MatmulOpInterface>(getOperation())) {
      if (failed(kernels.verifyCanLaunch(op)) ||
          failed(launchTiled(op, kernels)))
        return signalPassFailure();
      op.erase();
    }
  }
};
} // namespace
