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

/// Gives `loads`, which are in one block and in order, a ring of their own.
static void pipeline(ArrayRef<LoadOp> loads) {
  SmallVector<Type> buffers;
  Axes peers = Axes::None;
  for (LoadOp load : loads) {
    buffers.push_back(getBufferType(load.getType(), Memory::Shared));
    peers = peers | load.getMulticast();
  }
  const Schedule &schedule = getSchedule(loads.back());
  Engine consumer = schedule.target->tensorCore == TensorCore::Wgmma
                        ? Engine::Wgmma
                        : Engine::Tcgen05;
  KernelBuilder b(loads.back());
  Value ring = b.createRing(
      b.getType<RingType>(*schedule.stages, buffers, Engine::Tma, consumer),
      bitEnumClear(peers, Axes::Pair));

  auto acquire = RingAcquireOp::create(b, ring);
  Value barrier = RingBarrierOp::create(b, acquire.getSlot());
  for (auto [index, buffer] : llvm::enumerate(acquire.getBuffers())) {
    LoadOp load = loads[index];
    AsyncLoadOp::create(b, load.getSource(), load.getIndices(), buffer, barrier,
                        load.getMulticast(), load.getCache());
  }
  RingCommitOp::create(b, acquire.getSlot());

  auto wait = RingWaitOp::create(b, ring);
  Block *block = b.getInsertionBlock();
  b.setInsertionPoint(block, block->without_terminator().end());
  RingReleaseOp::create(b, wait.getSlot());
  for (auto [index, buffer] : llvm::enumerate(wait.getBuffers())) {
    LoadOp load = loads[index];
    load.replaceAllUsesWith(buffer);
    load.erase();
  }
}

namespace {
struct PipelineLoadsPass
    : nvfp4::impl::PipelineLoadsPassBase<PipelineLoadsPass> {
  void runOnOperation() override {
    llvm::MapVector<Block *, SmallVector<LoadOp>> stages;
    getOperation().walk(
        [&](LoadOp load) { stages[load->getBlock()].push_back(load); });
    for (auto &[block, loads] : stages)
      pipeline(loads);
  }
};
} // namespace
