//===- ExpandWgmmas.cpp - Decode weights into wgmma -----------------------===//

#include "nvfp4/Transforms/Fragments.h"
#include "nvfp4/Transforms/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_EXPANDWGMMASPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

/// Branches to a copy of `loop` whose MMAs have the narrowest of `widths` that
/// covers `live`. A branch inside the loop would make ptxas move accumulators
/// in every stage.
static ValueRange buildVersions(KernelBuilder &b, scf::ForOp loop, Value live,
                                ArrayRef<int64_t> widths) {
  if (widths.size() == 1) {
    Value width = b.index(widths.front());
    Operation *copy = b.clone(*loop);
    copy->walk([&](MmaOp mma) { mma.getColumnsMutable().assign(width); });
    return copy->getResults();
  }
  size_t half = widths.size() / 2;
  auto branch = scf::IfOp::create(b, loop.getResultTypes(),
                                  b.wrap(live) > widths[half - 1],
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b,
                       buildVersions(b, loop, live, widths.drop_front(half)));
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b,
                       buildVersions(b, loop, live, widths.take_front(half)));
  return branch.getResults();
}

/// Gives a loop of MMAs one version for each step of their live columns.
static void versionByWidth(scf::ForOp loop) {
  auto mmas = loop.getOps<MmaOp>();
  int64_t step = *getSchedule(loop).columnStep;
  if (mmas.empty() || step == 0)
    return;
  MmaOp mma = *mmas.begin();
  Value live = mma.getColumns();
  if (!live || getConstantIntValue(live) || !loop.isDefinedOutsideOfLoop(live))
    return;
  SmallVector<int64_t> widths;
  int64_t all = mma.getRhs().getType().getDimSize(0);
  for (int64_t width = step; width < all + step; width += step)
    widths.push_back(std::min(width, all));
  KernelBuilder b(loop);
  loop->replaceAllUsesWith(buildVersions(b, loop, live, widths));
  loop.erase();
}

namespace {
/// Expands the MMAs of one block, which share their N side and their depth.
class WgmmaExpander {
public:
  explicit WgmmaExpander(ArrayRef<MmaOp> mmas)
      : b(mmas.back()), mmas(mmas), first(mmas.front()),
        rhsType(first.getRhs().getType()),
        rows(first.getLhs().getType().getDimSize(0)) {}

  void expand() {
    int64_t size = rhsType.getDimSize(0) / 2, live = getWidth() / 2;
    for (MmaOp mma : mmas)
      for (int64_t index : llvm::seq(rows / kTileRowUnit))
        blocks.push_back({mma, index * kTileRowUnit,
                          pin(b.slice(mma.getAcc(), index * size, live))});
    multiplyStage();

    for (MmaOp mma : mmas) {
      SmallVector<Value> parts;
      for (Block &block : blocks) {
        if (block.mma != mma)
          continue;
        parts.push_back(pin(block.acc));
        int64_t end = block.firstRow / kTileRowUnit * size + live;
        if (live < size)
          parts.push_back(b.slice(mma.getAcc(), end, size - live));
      }
      mma.replaceAllUsesWith(b.concatenate(parts));
    }
  }

private:
  using Rows = std::array<PackedRow, 2>;

  /// The rows of weights that the threads multiply at once.
  struct Block {
    MmaOp mma;
    int64_t firstRow;
    Value acc;
  };

  /// Returns how many columns to multiply.
  int64_t getWidth() {
    constexpr int64_t unit = 8;
    int64_t all = rhsType.getDimSize(0);
    Value live = first.getColumns();
    int64_t known = live ? getConstantIntValue(live).value_or(all) : all;
    return llvm::alignTo(std::clamp(known, unit, all), unit);
  }

  void multiplyStage() {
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
  }

  Value pin(Value value) { return PinOp::create(b, value.getType(), value); }

  /// Returns this thread's rows of each block.
  SmallVector<Rows, 2> loadGroup(int64_t k) {
    return llvm::map_to_vector<2>(blocks, [&](Block &block) {
      auto loadRow = [&](int64_t index) {
        Int row = getFragmentRow(b) + (block.firstRow + index);
        Value words = loadWords(b, block.mma.getLhs(), row, b.index(k));
        return PackedRow{words, loadScales(b, block.mma.getLhsScales(), row,
                                           b.index(k), block.mma.getDepth())};
      };
      return Rows{loadRow(0), loadRow(1)};
    });
  }

  /// A word of each row makes two MMAs. They run while the next is decoded.
  void multiplyWord(ArrayRef<Rows> group, int64_t k, int64_t word) {
    SmallVector<std::array<Value, 2>> fragments;
    for (const Rows &pair : group) {
      Value upper = pair[0].decode(b, word, rhsType.getElementType());
      Value lower = pair[1].decode(b, word, rhsType.getElementType());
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
    llvm::for_each(collect<scf::ForOp>(getOperation()), versionByWidth);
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
