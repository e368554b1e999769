//===- ExpandWgmmas.cpp - Decode weights into wgmma -----------------------===//

#include "nvfp4/Dialect/NVFP4/Format.h"
#include "nvfp4/Transforms/Fragments.h"
#include "nvfp4/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_EXPANDWGMMASPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

static constexpr int64_t kThreadDepth = kGroupDepth / kThreadsPerRow;
static constexpr int64_t kThreadBytes = kThreadDepth / kValuesPerByte;

namespace {
/// Expands the MMAs of one block, which share their N side and their depth.
class WgmmaExpander {
public:
  explicit WgmmaExpander(ArrayRef<MmaOp> mmas)
      : b(mmas.back()), mmas(mmas), first(mmas.front()),
        rhsType(first.getRhs().getType()),
        rows(first.getLhs().getType().getDimSize(0)) {}

  void expand() {
    int64_t size = rhsType.getDimSize(0) / 2;
    for (MmaOp mma : mmas)
      for (int64_t index : llvm::seq(rows / kTileRowUnit))
        blocks.push_back({mma, index * kTileRowUnit,
                          pin(b.slice(mma.getAcc(), index * size, size))});
    // Each batch in flight holds its decoded operands in registers.
    int64_t pending = size * blocks.size() > 64 ? 1 : 3;

    int64_t depth = rhsType.getDimSize(1);
    for (int64_t k = 0; k < depth; k += kGroupDepth) {
      for (Block &block : blocks)
        for (auto [index, row] : llvm::enumerate(block.rows))
          row = loadRow(block.mma, getFragmentRow(b) + (block.firstRow + index),
                        k);
      for (int64_t word : llvm::seq(kWordsPerThread)) {
        multiplyWord(k, word);
        bool isLast = k + kGroupDepth == depth && word + 1 == kWordsPerThread;
        WgmmaCommitOp::create(b, isLast ? 0 : pending);
      }
    }

    for (MmaOp mma : mmas) {
      SmallVector<Value> accs;
      for (Block &block : blocks)
        if (block.mma == mma)
          accs.push_back(pin(block.acc));
      mma.replaceAllUsesWith(b.concatenate(accs));
    }
  }

private:
  /// This thread's part of one group of one row of weights.
  struct Row {
    Value words;
    std::array<Value, 2> scales;
  };

  /// The rows of weights that the threads multiply at once.
  struct Block {
    MmaOp mma;
    int64_t firstRow;
    Value acc;
    std::array<Row, 2> rows;
  };

  Value pin(Value value) { return PinOp::create(b, value.getType(), value); }

  Value load(Type type, Value buffer, Int offset) {
    return SharedLoadOp::create(
        b, type, b.wrap(getAddress(buffer)) + offset.toInteger(32));
  }

  Row loadRow(MmaOp mma, Int row, int64_t k) {
    Value words = loadWords(mma.getLhs(), row, k);
    return {words,
            decodeScales(b, loadScales(mma, row, k), rhsType.getElementType())};
  }

  /// TMA has swizzled each slab's units of 16 bytes.
  Value loadWords(Value buffer, Int row, int64_t k) {
    int64_t rowBytes = getSlabRowBytes(cast<MemRefType>(buffer.getType()));
    int64_t byte = k / kValuesPerByte;
    Int unit = getPlaceInRow(b) + byte % rowBytes / kThreadBytes;
    unit = unit ^ (row * rowBytes / kSlabBytes % (rowBytes / kThreadBytes));
    return load(VectorType::get(kWordsPerThread, b.getI32Type()), buffer,
                row * rowBytes + unit * kThreadBytes +
                    byte / rowBytes * rows * rowBytes);
  }

  /// Scales past the depth may be NaN, and read as zero.
  Value loadScales(MmaOp mma, Int row, int64_t k) {
    Int ownK = getPlaceInRow(b) * kThreadDepth + k;
    Int atom = ownK / kAtomDepth * (rows / kAtomRows) + row / kAtomRows;
    Int word =
        row % kAtomShape[0] * kAtomShape[1] + row % kAtomRows / kAtomShape[0];
    Value bytes = load(b.getI16Type(), mma.getLhsScales(),
                       atom * kAtomBytes + word * kAtomShape[2] +
                           ownK % kAtomDepth / kValuesPerScale);
    static_assert(kDepthMultiple % kThreadDepth == 0);
    if (!mma.getDepth())
      return bytes;
    Value isLive = ownK < mma.getDepth();
    return b.select(isLive, bytes, b.constant(b.getI16Type(), 0));
  }

  /// A word of each row makes two MMAs. They run while the next is decoded.
  void multiplyWord(int64_t k, int64_t word) {
    SmallVector<std::array<Value, 2>> fragments;
    for (Block &block : blocks) {
      auto decode = [&](const Row &row) {
        return decodeWord(b, vector::ExtractOp::create(b, row.words, word),
                          row.scales[word * kValuesPerWord / kValuesPerScale]);
      };
      Value upper = decode(block.rows[0]), lower = decode(block.rows[1]);
      fragments.push_back(
          {pin(b.shuffle(upper, lower, {0, 1, 8, 9, 2, 3, 10, 11})),
           pin(b.shuffle(upper, lower, {4, 5, 12, 13, 6, 7, 14, 15}))});
    }
    FenceOp::create(b, FenceKind::Wgmma);
    for (int64_t step : {0, 1}) {
      int64_t position =
          k + (2 * word + step) * getSchedule(first).target->mmaDepth;
      Value rhs =
          b.descriptor(first.getRhs(), getSlabOffset(rhsType, position));
      for (auto [block, lhs] : llvm::zip_equal(blocks, fragments))
        block.acc =
            WgmmaOp::create(b, block.acc.getType(), block.acc, lhs[step], rhs);
    }
  }

  KernelBuilder b;
  ArrayRef<MmaOp> mmas;
  MmaOp first;
  ShapedType rhsType;
  int64_t rows;
  SmallVector<Block, 2> blocks;
};

struct ExpandWgmmasPass : nvfp4::impl::ExpandWgmmasPassBase<ExpandWgmmasPass> {
  void runOnOperation() override {
    llvm::MapVector<Block *, SmallVector<MmaOp>> blocks;
    for (MmaOp mma : collect<MmaOp>(getOperation())) {
      if (!isa<VectorType>(mma.getType()) ||
          isa<TensorType>(mma.getLhs().getType())) {
        mma.emitOpError(
            "expected fragments as accumulator and buffers as operands");
        return signalPassFailure();
      }
      if (failed(verifyBuffersArePlaced(mma, mma.getOperands())))
        return signalPassFailure();
      blocks[mma->getBlock()].push_back(mma);
    }
    for (auto &[block, mmas] : blocks) {
      WgmmaExpander(mmas).expand();
      for (MmaOp mma : mmas)
        mma.erase();
    }
  }
};
} // namespace
