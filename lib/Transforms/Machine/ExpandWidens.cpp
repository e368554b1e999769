//===- ExpandWidens.cpp - Widen activations in shared memory --------------===//

#include "nvfp4/Dialect/NVFP4/Format.h"
#include "nvfp4/Transforms/Fragments.h"
#include "nvfp4/Transforms/Passes.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_EXPANDWIDENSPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

/// The rows that a warp takes at once.
static constexpr int64_t kWarpRows = kWarpSize / kThreadsPerRow;
static constexpr int64_t kWideBytes = sizeof(uint16_t);

namespace {
/// The four threads of a row each hold one pair of every eight positions, which
/// is just what a matrix store gathers.
class WidenExpander {
public:
  explicit WidenExpander(WidenIntoOp op)
      : b(op), op(op), tile(op.getBuffer().getType()),
        groups(tile.getDimSize(1) / kGroupDepth),
        lane(b.threadId() % kWarpSize),
        warp(b.threadId() / kWarpSize % kWidenWarps),
        k(warp % groups * kGroupDepth) {}

  void expand() {
    int64_t rows = tile.getDimSize(0), step = kWidenWarps / groups * kWarpRows;
    Int first = warp / groups * kWarpRows;
    // All loads come first, since none can move across a store.
    SmallVector<SmallVector<Value>> words;
    int64_t whole = llvm::alignDown(rows, step);
    for (int64_t row = 0; row < whole; row += step)
      words.push_back(read(first + row));
    for (auto [turn, values] : llvm::enumerate(words))
      write(values, first + static_cast<int64_t>(turn) * step);
    if (whole < rows)
      b.ifThen(first < rows - whole,
               [&] { write(read(first + whole), first + whole); });
  }

private:
  /// Returns this thread's words, each ordered by pair and then half.
  SmallVector<Value> read(Int firstRow) {
    Int row = firstRow + lane / kThreadsPerRow;
    SmallVector<Value> words;
    if (!op.getScales()) {
      for (int64_t word : llvm::seq(kWordsPerThread)) {
        Int own = getPlaceInRow(b) * kWordsPerThread + word;
        words.push_back(pairUp(
            b,
            SharedLoadOp::create(
                b, VectorType::get(kValuesPerWord, tile.getElementType()),
                getSwizzledAddress(b, op.getValues(), row,
                                   (k + own * kValuesPerWord) * kWideBytes))));
      }
      return words;
    }
    Int scaleRow = op.getScaleRow() ? row + op.getScaleRow() : row;
    PackedRow packed{loadWords(b, op.getValues(), row, k),
                     loadScales(b, op.getScales(), scaleRow, k, op.getDepth())};
    for (int64_t word : llvm::seq(kWordsPerThread))
      words.push_back(
          restoreDeficit(b, packed.decode(b, word, tile.getElementType())));
    return words;
  }

  void write(ArrayRef<Value> words, Int firstRow) {
    for (int64_t word : llvm::seq(kWordsPerThread)) {
      Int eights = lane / kWarpRows + word * kThreadsPerRow;
      StoreMatricesOp::create(
          b, words[word],
          getSwizzledAddress(b, op.getBuffer(), firstRow + lane % kWarpRows,
                             (k + eights * kValuesPerWord) * kWideBytes));
    }
  }

  KernelBuilder b;
  WidenIntoOp op;
  MemRefType tile;
  int64_t groups;
  Int lane, warp;
  /// The start of this warp's group.
  Int k;
};

struct ExpandWidensPass : nvfp4::impl::ExpandWidensPassBase<ExpandWidensPass> {
  void runOnOperation() override {
    for (WidenIntoOp op : collect<WidenIntoOp>(getOperation())) {
      if (failed(verifyBuffersArePlaced(op, op.getOperands())))
        return signalPassFailure();
      WidenExpander(op).expand();
      op.erase();
    }
  }
};
} // namespace
