//===- PlaceFragments.cpp - Keep accumulators in registers ----------------===//

#include "nvfp4/Transforms/Cluster.h"
#include "nvfp4/Transforms/Fragments.h"
#include "nvfp4/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_PLACEFRAGMENTSPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

/// Gives every accumulator the type of one thread's part of it.
static void distributeAccumulators(KernelOp kernel) {
  auto distribute = [](Value value) {
    if (auto tile = dyn_cast<RankedTensorType>(value.getType()))
      value.setType(VectorType::get(tile.getNumElements() / kWgmmaThreads,
                                    tile.getElementType()));
  };
  kernel.walk([&](Operation *op) {
    llvm::for_each(op->getResults(), distribute);
    if (auto loop = dyn_cast<scf::ForOp>(op))
      llvm::for_each(loop.getRegionIterArgs(), distribute);
    if (auto zero = dyn_cast<arith::ConstantOp>(op))
      if (auto splat = dyn_cast<SplatElementsAttr>(zero.getValue()))
        zero.setValueAttr(splat.resizeSplat(cast<ShapedType>(zero.getType())));
  });
}

namespace {
/// Two neighbouring elements of the output, and how far they lie from the
/// thread's first.
struct OutputPair {
  Value elements;
  int64_t row, column;
};
} // namespace

/// In each block of an accumulator's rows, a thread has two columns out of
/// every eight. Its two rows are neighbours in the output, which is transposed.
static SmallVector<OutputPair> getOutputPairs(KernelBuilder &b, Value results,
                                              int64_t columns) {
  SmallVector<OutputPair> pairs;
  int64_t size = cast<VectorType>(results.getType()).getNumElements();
  for (int64_t index = 0; index < size; index += 4) {
    int64_t block = index / (columns / 2), eights = index % (columns / 2) / 4;
    for (int64_t odd : {0, 1})
      pairs.push_back(
          {b.shuffle(results, results, {index + odd, index + odd + 2}),
           8 * eights + odd, block * kTileRowUnit});
  }
  return pairs;
}

/// Applies the epilogue and stores. No MMA runs meanwhile, so a thread whose
/// pairs are all aligned and whole checks that once.
static void storeFragments(KernelBuilder &b, StoreOp store, ValueRange accs,
                           int64_t columns) {
  Value results =
      b.applyEpilogue(store, llvm::map_to_vector(accs, [&](Value acc) {
                        return restoreDeficit(b, acc);
                      }));
  SmallVector<OutputPair> pairs = getOutputPairs(b, results, columns);
  TypedValue<MemRefType> dest = store.getDest();
  SmallVector<Value> indices(store.getIndices());
  size_t rowDim = indices.size() - 2;
  Int row = getPlaceInRow(b) * 2 + indices[rowDim];
  Int column = getFragmentRow(b) + indices.back();
  auto getIndices = [&](const OutputPair &pair) {
    indices[rowDim] = row + pair.row;
    indices.back() = column + pair.column;
    return indices;
  };

  Value first = b.elementPointer(dest, getIndices(pairs.front()));
  Int stride = b.stride(dest, rowDim);
  int64_t elementBytes = dest.getType().getElementTypeBitWidth() / 8;
  Int address = b.wrap(LLVM::PtrToIntOp::create(b, b.getI64Type(), first));
  Int isAligned =
      (address | stride * elementBytes) % (2 * elementBytes) == int64_t{0};
  Int isWhole = column + (pairs.back().column + 1) < b.dim(dest, -1);
  b.ifThen(
      isAligned & isWhole,
      [&] {
        Int liveRows = b.dim(dest, rowDim) - row;
        for (const OutputPair &pair : pairs)
          b.ifThen(liveRows > pair.row, [&] {
            Value offset = stride * pair.row + pair.column;
            LLVM::StoreOp::create(
                b, pair.elements,
                LLVM::GEPOp::create(b, first.getType(),
                                    dest.getType().getElementType(), first,
                                    offset));
          });
      },
      [&] {
        for (const OutputPair &pair : pairs)
          StoreVectorOp::create(b, pair.elements, dest, getIndices(pair));
      });
}

/// Each CTA owns the rows of an equal share of the warps, and sends the others
/// theirs. An owner adds the parts in an order that does not depend on timing.
static void storeSplitFragments(KernelBuilder &b, StoreOp store,
                                int64_t columns) {
  Cluster cluster(getSchedule(store));
  int64_t parts = cluster.getSize(Axes::K), threads = kWgmmaThreads / parts;
  auto type = cast<VectorType>(store.getAccs().front().getType());
  int64_t size = type.getNumElements();
  SmallVector<Type> inboxes(
      store.getAccs().size(),
      getBufferType(
          VectorType::get({threads, (parts - 1) * size}, b.getF32Type()),
          Memory::Shared));
  Value ring = b.createRing(
      b.getType<RingType>(1, inboxes, Engine::Threads, Engine::Threads),
      Axes::K);
  Int self = cluster.getPosition(b, Axes::K), owner = b.threadId() / threads;

  auto outgoing = RingAcquireOp::create(b, ring);
  b.ifThen(owner != self, [&] {
    Value place = (self + (parts - 1) - owner) % parts * size;
    Value rank = cluster.getRank(b, Axes::K, owner);
    for (auto [acc, inbox] :
         llvm::zip_equal(store.getAccs(), outgoing.getBuffers()))
      SendChunkOp::create(b, acc, inbox, place, rank);
  });
  RingCommitOp::create(b, outgoing.getSlot());

  // Every thread reads, so that the release comes before the stores and its
  // fence does not wait for them.
  auto incoming = RingWaitOp::create(b, ring);
  SmallVector<Value> sums(store.getAccs());
  for (auto [sum, inbox] : llvm::zip_equal(sums, incoming.getBuffers()))
    for (int64_t part : llvm::seq(parts - 1))
      sum = arith::AddFOp::create(
          b, sum, ReadChunkOp::create(b, type, inbox, b.index(part * size)));
  RingReleaseOp::create(b, incoming.getSlot());
  b.ifThen(owner == self, [&] { storeFragments(b, store, sums, columns); });
}

namespace {
struct PlaceFragmentsPass
    : nvfp4::impl::PlaceFragmentsPassBase<PlaceFragmentsPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    const Schedule &schedule = getSchedule(kernel);
    if (schedule.target->tensorCore != TensorCore::Wgmma)
      return;
    distributeAccumulators(kernel);
    for (StoreOp store : collect<StoreOp>(kernel)) {
      if (!store.getTransposed()) {
        store.emitOpError("expected to be transposed, as weights are rows");
        return signalPassFailure();
      }
      KernelBuilder b(store);
      if (store.getSplit())
        storeSplitFragments(b, store, schedule.getTileN());
      else
        storeFragments(b, store, store.getAccs(), schedule.getTileN());
      store.erase();
    }
  }
};
} // namespace
