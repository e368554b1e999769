//===- ExpandMmas.cpp - From MMAs of tiles to instructions ----------------===//

#include "nvfp4/Dialect/NVFP4/Format.h"
#include "nvfp4/Transforms/Cluster.h"
#include "nvfp4/Transforms/Passes.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_EXPANDMMASPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

/// The atoms that one K step of a buffer of scales takes.
static int64_t getAtomsPerStep(Value scales) {
  return cast<MemRefType>(scales.getType()).getDimSize(0) / kAtomRows;
}

/// The MMAs of a block take their steps together.
static LogicalResult verifySameSteps(AsyncMmaOp mma, AsyncMmaOp first) {
  if (mma.getLhs().getType() == first.getLhs().getType() &&
      mma.getRhs().getType() == first.getRhs().getType() &&
      mma.getDepth() == first.getDepth() && mma.getPair() == first.getPair())
    return success();
  InFlightDiagnostic error = mma.emitOpError(
      "expected the shape, depth and pairing of the block's first MMA");
  error.attachNote(first.getLoc()) << "the first MMA";
  return error;
}

namespace {
/// Expands the MMAs of one block, which have the same shape and depth.
class MmaExpander {
public:
  explicit MmaExpander(ArrayRef<AsyncMmaOp> mmas)
      : b(mmas.back()), mmas(mmas), first(mmas.front()),
        schedule(getSchedule(first)),
        steps(first.getLhs().getType().getDimSize(1) / kAtomDepth) {}

  void expand() {
    for (AsyncMmaOp mma : mmas)
      for (Value scales : {mma.getLhsScales(), mma.getRhsScales()})
        if (!scaleColumns.contains(scales))
          scaleColumns[scales] = b.allocate(
              Memory::Tensor, steps * getAtomsPerStep(scales) * kAtomColumns,
              kAtomColumns);
    if (first.getDepth())
      zeroDeadScales(b.wrap(first.getDepth()));

    // tcgen05 runs one thread's copies and MMAs in order, so the next stage may
    // reuse these columns without a wait.
    if (!*schedule.interleaveScales)
      for (int64_t step : llvm::seq(steps))
        copyScales(step);
    for (int64_t step : llvm::seq(steps)) {
      b.ifThen(isLive(step), [&] {
        if (*schedule.interleaveScales)
          copyScales(step);
        for (size_t number : llvm::seq(mmas.size()))
          multiply(number, step);
      });
    }
  }

private:
  Value isLive(int64_t step) {
    if (step == 0 || !first.getDepth())
      return b.boolean(true);
    return b.wrap(first.getDepth()) > step * kAtomDepth;
  }

  /// TMA has zeroed the values past the depth, but zero times NaN is NaN. Each
  /// word of an atom holds one row's four scales, and each lane takes four
  /// words. The leader of a pair does this for both CTAs.
  void zeroDeadScales(Int depth) {
    Int liveDepth = depth % kAtomDepth;
    Int endsHere = depth < steps * kAtomDepth;
    b.ifThen(endsHere & (liveDepth > int64_t{0}), [&] {
      Int liveBits = (liveDepth / kValuesPerScale * 8).toInteger(32);
      Value mask = (b.i32(1) << liveBits) - 1;
      Int laneBytes = b.threadId() % kWarpSize * (kAtomBytes / kWarpSize);
      for (auto [scales, columns] : scaleColumns) {
        int64_t atoms = getAtomsPerStep(scales);
        for (int64_t atom : llvm::seq(atoms)) {
          Int offset = (depth / kAtomDepth * atoms + atom) * kAtomBytes;
          maskWords(b.wrap(getAddress(scales)) +
                        (offset + laneBytes).toInteger(32),
                    mask);
        }
      }
      FenceOp::create(b, first.getPair() ? FenceKind::ClusterAsyncProxy
                                         : FenceKind::AsyncProxy);
      SyncOp::create(b, SyncKind::Warp);
    });
  }

  void maskWords(Value address, Value mask) {
    auto type = VectorType::get(4, b.getI32Type());
    Value masks = b.splat(type, mask);
    auto update = [&](Value address, bool remote) {
      Int words = b.wrap(SharedLoadOp::create(b, type, address, remote));
      SharedStoreOp::create(b, words & masks, address, remote);
    };
    update(address, /*remote=*/false);
    if (first.getPair())
      update(
          MapOp::create(b, address,
                        Cluster(schedule).getRank(b, Axes::Pair, b.index(1))),
          /*remote=*/true);
  }

  Value getValues(TypedValue<MemRefType> buffer, int64_t step) {
    return b.descriptor(buffer,
                        getSlabOffset(buffer.getType(), step * kAtomDepth));
  }

  Int getScales(Value buffer, int64_t step) {
    return b.wrap(scaleColumns[buffer]) +
           step * getAtomsPerStep(buffer) * kAtomColumns;
  }

  void copyScales(int64_t step) {
    for (auto [scales, columns] : scaleColumns) {
      int64_t atoms = getAtomsPerStep(scales);
      for (int64_t atom : llvm::seq(atoms)) {
        Value source = b.descriptor(scales, (step * atoms + atom) * kAtomBytes);
        CopyScalesOp::create(b, source,
                             getScales(scales, step) + atom * kAtomColumns,
                             first.getPair());
      }
    }
  }

  Collector getCollector(size_t number) {
    auto sharesLhs = [&](size_t left, size_t right) {
      return *schedule.reuseLhs && right < mmas.size() &&
             AsyncMmaOp(mmas[left]).getLhs() ==
                 AsyncMmaOp(mmas[right]).getLhs();
    };
    if (sharesLhs(number, number + 1))
      return Collector::Fill;
    return number && sharesLhs(number - 1, number) ? Collector::LastUse
                                                   : Collector::Discard;
  }

  void multiply(size_t number, int64_t step) {
    AsyncMmaOp mma = mmas[number];
    Value lhs = getValues(mma.getLhs(), step);
    Value lhsScales = getScales(mma.getLhsScales(), step);
    Value rhs = getValues(mma.getRhs(), step);
    Int rhsScales = getScales(mma.getRhsScales(), step);
    if (Value row = mma.getRhsScaleRow())
      rhsScales =
          rhsScales + (b.wrap(row) / (kAtomRows / kAtomColumns)).toInteger(32);
    Value accumulate = step ? Value(b.boolean(true)) : mma.getAccumulate();
    MmaStepOp::create(b, getAddress(mma.getAcc()), lhs, lhsScales, rhs,
                      rhsScales, accumulate,
                      mma.getAcc().getType().getDimSize(1),
                      getCollector(number), mma.getPair());
  }

  KernelBuilder b;
  ArrayRef<AsyncMmaOp> mmas;
  AsyncMmaOp first;
  const Schedule &schedule;
  int64_t steps;
  /// Where in tensor memory each buffer of scales is copied to.
  llvm::MapVector<Value, Value> scaleColumns;
};

struct ExpandMmasPass : nvfp4::impl::ExpandMmasPassBase<ExpandMmasPass> {
  void runOnOperation() override {
    llvm::MapVector<Block *, SmallVector<AsyncMmaOp>> blocks;
    for (AsyncMmaOp mma : collect<AsyncMmaOp>(getOperation())) {
      SmallVector<AsyncMmaOp> &mmas = blocks[mma->getBlock()];
      mmas.push_back(mma);
      if (failed(verifyBuffersArePlaced(mma, mma.getOperands())) ||
          failed(verifySameSteps(mma, mmas.front())))
        return signalPassFailure();
    }
    for (auto &[block, mmas] : blocks) {
      MmaExpander(mmas).expand();
      for (AsyncMmaOp mma : mmas)
        mma.erase();
    }
  }
};
} // namespace
