//===- WidenLhs.cpp - Copy activations to 16 bits -------------------------===//

#include "WidenLhs.h"
#include "Preparation.h"
#include "nvfp4/Dialect/NVFP4/Conversions.h"
#include "nvfp4/Dialect/NVFP4/Format.h"
#include "nvfp4/Transforms/Fragments.h"
#include "nvfp4/Transforms/Partials.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

/// A warp takes one row of a tile. A thread reads the same word of each of the
/// four threads that will share a row of weights, and stores either their even
/// or their odd pairs. With its neighbour, each store then fills a whole
/// sector.
static constexpr int64_t kWarps = 4;
static constexpr int64_t kValuesPerRun = kValuesPerWord * kThreadsPerRow;
static constexpr int64_t kValuesPerThread = kValuesPerRun / 2;
static constexpr int64_t kSlabValues = kSlabBytes / sizeof(uint16_t);

namespace {
class WidenKernelBuilder {
public:
  explicit WidenKernelBuilder(KernelOp kernel) : b(kernel), kernel(kernel) {}

  void build(bool hasPartials) {
    b.setInsertionPointToStart(kernel.getBody());
    b.role("widen", 0, kWarps, [&] {
      b.forEachProblem(kernel, [&](Int problem) {
        operands = b.getOperands(kernel, problem);
        if (hasPartials) {
          Value partials = takePartials(operands);
          b.ifThen(problem == int64_t{0}, [&] { clearFlags(partials); });
        }
        b.forEachTile(operands.back(), kWarps, kWarpSize * kValuesPerThread,
                      [&](ValueRange origin) { buildTile(origin); });
      });
    });
  }

private:
  bool isQuantized() const { return operands.size() == 3; }
  Type getElementType() const {
    return cast<MemRefType>(operands.back().getType()).getElementType();
  }

  void clearFlags(Value partials) {
    constexpr int64_t each = kWgmmaThreads / (kWarps * kWarpSize);
    b.forEach(b.blockId(), b.dim(partials, 0), b.gridSize(), [&](Int cta) {
      LLVM::StoreOp::create(
          b, b.zero(VectorType::get(each, b.getI32Type())),
          getFlagPointer(b, partials, cta, b.threadId() * each));
    });
  }

  void buildTile(ValueRange origin) {
    Value out = operands.back();
    batch = origin.drop_back(2);
    Int row = b.threadId() / kWarpSize + origin[origin.size() - 2];
    Int position = b.threadId() % kWarpSize / 2 * kValuesPerRun + origin.back();
    Int parity = b.threadId() % 2;
    Int isInside = row < b.dim(out, -2);
    b.ifThen(isInside & (position < b.dim(out, -1)), [&] {
      Int inGroup = position % kGroupDepth;
      Int first = position - inGroup + inGroup / kThreadsPerRow;
      SmallVector<Value> words;
      for (int64_t thread : llvm::seq(kThreadsPerRow)) {
        Value word = readWord(row, first + thread * kValuesPerRun);
        Value odd = b.shuffle(word, word, {2, 3, 6, 7});
        Value even = b.shuffle(word, word, {0, 1, 4, 5});
        words.push_back(b.select(parity == 1, odd, even));
      }
      Int slabRow = position / kSlabValues * b.dim(out, -2) + row;
      for (int64_t pair : {0, 1}) {
        Int offset = (parity + 2 * pair) * kValuesPerWord;
        LLVM::StoreOp::create(
            b, gatherPairs(words, pair),
            getSlabPointer(slabRow, position % kSlabValues + offset));
      }
    });
  }

  /// The output's type tells the host how to tile it, and not how it is stored.
  Value getSlabPointer(Int row, Int column) {
    Value first = getPointer(operands.back(), {b.index(0), b.index(0)});
    Value offset = row.toInteger(64) * kSlabValues + column.toInteger(64);
    return LLVM::GEPOp::create(b, first.getType(), getElementType(), first,
                               offset);
  }

  /// Returns one of the two pairs in each of `words`.
  Value gatherPairs(ArrayRef<Value> words, int64_t pair) {
    int64_t mask[] = {2 * pair, 2 * pair + 1, 2 * pair + 4, 2 * pair + 5};
    Value low = b.shuffle(words[0], words[1], mask);
    return b.concatenate({low, b.shuffle(words[2], words[3], mask)});
  }

  SmallVector<Value> withBatch(ArrayRef<Value> indices) const {
    SmallVector<Value> all(batch);
    llvm::append_range(all, indices);
    return all;
  }

  Value getPointer(Value operand, ArrayRef<Value> indices) {
    return b.elementPointer(operand, withBatch(indices));
  }

  /// Returns eight values from `k` on, ordered by pair and then half, or zeros
  /// past the end. Those reread the row's start, so that no load waits behind a
  /// branch.
  Value readWord(Int row, Int k) {
    Int depth =
        b.dim(operands.front(), -1) * (isQuantized() ? kValuesPerByte : 1);
    Value isLive = k < depth;
    k = b.select(isLive, k, b.index(0));
    Value values = isQuantized() ? readQuantized(row, k) : readWide(row, k);
    return arith::SelectOp::create(b, isLive, values,
                                   b.zero(cast<VectorType>(values.getType())));
  }

  Value readWide(Int row, Int k) {
    Value values = LLVM::LoadOp::create(
        b, VectorType::get(kValuesPerWord, getElementType()),
        getPointer(operands[0], {row, k}));
    return pairUp(b, values);
  }

  Value readQuantized(Int row, Int k) {
    Value word = LLVM::LoadOp::create(
        b, b.getI32Type(), getPointer(operands[0], {row, k / kValuesPerByte}));
    Value scale = LLVM::LoadOp::create(
        b, b.getI8Type(),
        b.elementPointer(operands[1],
                         locateScale(b, operands[1],
                                     withBatch({row, k / kValuesPerScale}))));
    scale = arith::ExtUIOp::create(b, b.getI16Type(), scale);
    return restoreDeficit(
        b, decodeWord(b, word, decodeScales(b, scale, getElementType())[0]));
  }

  KernelBuilder b;
  KernelOp kernel;
  /// The values, their scales if any, and the output.
  SmallVector<Value> operands;
  ValueRange batch;
};
} // namespace

/// Returns the type of a problem's widened lhs, and adds its dynamic sizes.
static Type getWidenedType(KernelBuilder &b, const Problem &problem,
                           SmallVectorImpl<Value> &dynamicSizes) {
  ProblemSizes sizes = problem.getSizes();
  Value source = problem.lhs.values;
  auto type = cast<MemRefType>(source.getType());
  int64_t all[] = {sizes.batch, sizes.m,
                   ShapedType::isDynamic(sizes.k)
                       ? sizes.k
                       : llvm::divideCeilSigned(sizes.k, kGroupDepth) *
                             kGroupDepth};
  ArrayRef<int64_t> shape = ArrayRef(all).take_back(type.getRank());

  for (auto [dim, size] : llvm::enumerate(shape.drop_back()))
    if (ShapedType::isDynamic(size))
      dynamicSizes.push_back(b.dim(source, dim));
  if (ShapedType::isDynamic(sizes.k)) {
    Int depth = b.dim(problem.rhs.front().values, -1) * kValuesPerByte;
    dynamicSizes.push_back(depth.ceilDiv(kGroupDepth) * kGroupDepth);
  }
  Type element = problem.lhs.scales ? b.getF16Type() : type.getElementType();
  return MemRefType::get(shape, element);
}

SmallVector<Value> nvfp4::allocateWidened(MatmulOpInterface op,
                                          ArrayRef<Problem> problems) {
  KernelBuilder b(op);
  SmallVector<Value> sizes;
  SmallVector<Type> types =
      llvm::map_to_vector(problems, [&](const Problem &problem) {
        return getWidenedType(b, problem, sizes);
      });
  return ScratchOp::create(b, types, sizes, op.getWorkspace()).getBuffers();
}

/// Views a matrix, or each of a batch, as a stack of slabs.
static Value viewAsSlabs(KernelBuilder &b, Value matrix) {
  Int rows = b.dim(matrix, -2), depth = b.dim(matrix, -1);
  SmallVector<Value> shape, strides;
  if (cast<MemRefType>(matrix.getType()).getRank() > 2) {
    shape.push_back(b.dim(matrix, 0));
    strides.push_back(rows * depth);
  }
  shape.append({depth / kSlabValues * rows, b.index(kSlabValues)});
  strides.append({b.index(kSlabValues), b.index(1)});
  return memref::ReinterpretCastOp::create(b, matrix, b.getIndexAttr(0),
                                           getAsOpFoldResult(shape),
                                           getAsOpFoldResult(strides));
}

LogicalResult nvfp4::widenLhs(MatmulOpInterface op,
                              MutableArrayRef<Problem> problems,
                              ValueRange widened, Value partials,
                              const Schedule &schedule, KernelModule &kernels) {
  KernelBuilder b(op);
  SmallVector<Value> buffers;
  for (auto [problem, out] : llvm::zip_equal(problems, widened)) {
    buffers.append({problem.lhs.values, problem.lhs.scales, partials, out});
    problem.lhs.values = viewAsSlabs(b, out);
    problem.lhs.scales = nullptr;
  }
  llvm::erase(buffers, Value());
  return launchPreparation(op, "nvfp4_widen", buffers, schedule, kernels,
                           [&](KernelOp kernel) {
                             WidenKernelBuilder(kernel).build(bool(partials));
                           });
}
