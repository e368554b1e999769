//===- PipelineLoads.cpp - Pass operands through a ring -------------------===//

#include "nvfp4/Transforms/KernelBuilder.h"
#include "nvfp4/Transforms/Passes.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_PIPELINELOADSPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

/// Waits for the next slot of `ring`, and holds it until the block ends.
static ValueRange consume(KernelBuilder &b, Value ring) {
  auto wait = RingWaitOp::create(b, ring);
  Block *block = b.getInsertionBlock();
  b.setInsertionPoint(block, block->without_terminator().end());
  RingReleaseOp::create(b, wait.getSlot());
  return wait.getBuffers();
}

/// Only tcgen05 can scale the N side.
static Engine getConsumer(LoadOp load) {
  for (Operation *user : load->getUsers()) {
    if (isa<WidenOp>(user))
      return Engine::Widen;
    if (auto mma = dyn_cast<MmaOp>(user); mma && !mma.getRhsScales())
      return Engine::Wgmma;
  }
  return Engine::Tcgen05;
}

/// Gives `loads`, which are in one block and in order, a ring of their own.
static void pipeline(ArrayRef<LoadOp> loads, Engine consumer) {
  SmallVector<Type> buffers;
  Axes peers = Axes::None;
  for (LoadOp load : loads) {
    buffers.push_back(getBufferType(load.getType(), Memory::Shared));
    peers = peers | load.getMulticast();
  }
  const Schedule &schedule = getSchedule(loads.back());
  KernelBuilder b(loads.back());
  Value ring = b.createRing(
      b.getType<RingType>(*schedule.stages, buffers, Engine::Tma, consumer),
      bitEnumClear(peers, Axes::Pair));

  auto acquire = RingAcquireOp::create(b, ring);
  Value barrier = RingBarrierOp::create(b, acquire.getSlot());
  for (auto [index, buffer] : llvm::enumerate(acquire.getBuffers())) {
    LoadOp load = loads[index];
    AsyncLoadOp::create(b, load.getSource(), load.getIndices(),
                        load.getSlabRows(), buffer, barrier,
                        load.getMulticast(), load.getCache());
  }
  RingCommitOp::create(b, acquire.getSlot());

  for (auto [index, buffer] : llvm::enumerate(consume(b, ring))) {
    LoadOp load = loads[index];
    load.replaceAllUsesWith(buffer);
    load.erase();
  }
}

static void pipeline(WidenOp widen) {
  KernelBuilder b(widen);
  Type buffer = getBufferType(widen.getType(), Memory::Shared);
  Value ring = b.createRing(
      b.getType<RingType>(kWidenedSlots, buffer, Engine::Widen, Engine::Wgmma));
  auto acquire = RingAcquireOp::create(b, ring);
  WidenIntoOp::create(b, widen.getValues(), widen.getScales(),
                      widen.getScaleRow(), widen.getDepth(),
                      acquire.getBuffers().front());
  RingCommitOp::create(b, acquire.getSlot());
  widen->replaceAllUsesWith(consume(b, ring));
  widen.erase();
}

namespace {
struct PipelineLoadsPass
    : nvfp4::impl::PipelineLoadsPassBase<PipelineLoadsPass> {
  void runOnOperation() override {
    llvm::MapVector<std::pair<Block *, Engine>, SmallVector<LoadOp>> stages;
    getOperation().walk([&](LoadOp load) {
      stages[{load->getBlock(), getConsumer(load)}].push_back(load);
    });
    for (auto &[key, loads] : stages)
      pipeline(loads, key.second);
    for (WidenOp widen : collect<WidenOp>(getOperation()))
      pipeline(widen);
  }
};
} // namespace
