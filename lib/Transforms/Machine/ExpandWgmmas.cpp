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

    // Loads run one group ahead, since none can move across a wgmma fence.
    int64_t depth = rhsType.getDimSize(1);
    SmallVector<Rows, 2> next = loadGroup(0);
    for (int64_t k = 0; k < depth; k += kGroupDepth) {
      bool isLastGroup = k + kGroupDepth == depth;
      SmallVector<Rows, 2> group = next;
      if (!isLastGroup)
        next = loadGroup(k + kGroupDepth);
      for (int64_t word : llvm::seq(kWordsPerThread)) {
        multiplyWord(group, k, word);
        bool isLast = isLastGroup && word + 1 == kWordsPerThread;
        WgmmaCommitOp::create(b, /*pending=*/isLast ? 0 : 1);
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
    Value scales;
  };
  using Rows = std::array<Row, 2>;

  /// The rows of weights that the threads multiply at once.
  struct Block {
    MmaOp mma;
    int64_t firstRow;
    Value acc;
  };

  Value pin(Value value) { return PinOp::create(b, value.getType(), value); }

  Value load(Type type, Value buffer, Int offset) {
    return SharedLoadOp::create(
        b, type, b.wrap(getAddress(buffer)) + offset.toInteger(32));
  }

  /// Returns this thread's rows of each block.
  SmallVector<Rows, 2> loadGroup(int64_t k) {
    return llvm::map_to_vector<2>(blocks, [&](Block &block) {
      auto loadRow = [&](int64_t index) {
        Int row = getFragmentRow(b) + (block.firstRow + index);
        return Row{loadWords(block.mma.getLhs(), row, k),
                   loadScales(block.mma, row, k)};
      };
      return Rows{loadRow(0), loadRow(1)};
    });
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
  void multiplyWord(ArrayRef<Rows> group, int64_t k, int64_t word) {
    SmallVector<std::array<Value, 2>> fragments;
    for (const Rows &pair : group) {
      auto decode = [&](const Row &row) {
        std::array<Value, 2> scales =
            decodeScales(b, row.scales, rhsType.getElementType());
        return decodeWord(b, vector::ExtractOp::create(b, row.words, word),
                          scales[word * kValuesPerWord / kValuesPerScale]);
      };
      Value upper = decode(pair[0]), lower = decode(pair[1]);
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
