//===- WarpSpecialize.cpp - Give each engine its own warps ----------------===//

#include "nvfp4/Transforms/KernelBuilder.h"
#include "nvfp4/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_WARPSPECIALIZEPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

namespace {
struct RoleInfo {
  StringLiteral name;
  Engine engine;
  int64_t beginWarp, endWarp;
};
} // namespace

/// Warp `w` reaches only quarter `w % 4` of tensor memory, so the epilogue
/// takes four warps. With the first four, a thread's number is its row.
static constexpr RoleInfo kTcgen05Roles[] = {
    {"load", Engine::Tma, 4, 5},
    {"mma", Engine::Tcgen05, 5, 6},
    {"epilogue", Engine::Threads, 0, 4}};

/// The warps that multiply hold the accumulators, and so they also store.
static constexpr int64_t kWgmmaWarps = kWgmmaThreads / kWarpSize;
static constexpr RoleInfo kWgmmaRoles[] = {
    {"load", Engine::Tma, kWgmmaWarps, kWgmmaWarps + 1},
    {"mma", Engine::Wgmma, 0, kWgmmaWarps}};

/// Warps are spread over an SM's quarters in turn, so each gets one that
/// widens.
static constexpr int64_t kLastWarp = kWgmmaWarps + kWidenWarps;
static constexpr RoleInfo kWideningRoles[] = {
    {"load", Engine::Tma, kLastWarp, kLastWarp + 1},
    {"widen", Engine::Widen, kWgmmaWarps, kLastWarp},
    {"mma", Engine::Wgmma, 0, kWgmmaWarps}};

static bool storesFragments(StoreOp store) {
  return !isa<MemRefType>(store.getAccs().front().getType());
}

/// The last role is the one that stores.
static ArrayRef<RoleInfo> getRoles(KernelOp kernel) {
  if (contains<WidenIntoOp>(kernel))
    return kWideningRoles;
  // With an empty K, a store may be all that is left.
  if (llvm::any_of(collect<StoreOp>(kernel), storesFragments))
    return kWgmmaRoles;
  return kTcgen05Roles;
}

/// Returns the engine that `op` belongs to, or nothing if any role may run it.
static std::optional<Engine> getEngine(Operation *op) {
  return TypeSwitch<Operation *, std::optional<Engine>>(op)
      .Case([](AsyncLoadOp) { return Engine::Tma; })
      .Case([](AsyncMmaOp) { return Engine::Tcgen05; })
      .Case([](WidenIntoOp) { return Engine::Widen; })
      .Case<MmaOp, HandOverOp, TakeOverOp>([](auto) { return Engine::Wgmma; })
      .Case([](StoreOp op) {
        return storesFragments(op) ? Engine::Wgmma : Engine::Threads;
      })
      .Case([](ClearPaddingOp op) {
        return getRoles(op->getParentOfType<KernelOp>()).back().engine;
      })
      .Case(
          [](RingAcquireOp op) { return op.getRing().getType().getProducer(); })
      .Case([](RingWaitOp op) { return op.getRing().getType().getConsumer(); })
      .Case<RingCommitOp, RingReleaseOp>(
          [](auto op) { return getEngine(op.getSlot().getDefiningOp()); })
      .Default(std::nullopt);
}

/// Erases the ops of other engines, and then whatever only they needed.
static LogicalResult keepOnly(RoleOp role, Engine engine) {
  // Walks the role, as a walk of its block would not reverse the outermost ops.
  WalkResult result = role->walk<WalkOrder::PostOrder, ReverseIterator>(
      [&](Operation *op) -> WalkResult {
        if (op == role || (getEngine(op).value_or(engine) == engine &&
                           !isOpTriviallyDead(op)))
          return success();
        if (auto mma = dyn_cast<MmaOp>(op))
          mma.replaceAllUsesWith(mma.getAcc());
        if (auto takeOver = dyn_cast<TakeOverOp>(op))
          op->replaceAllUsesWith(takeOver.getAccs());
        if (!op->use_empty())
          return op->emitOpError() << "is used by the " << role.getRoleName()
                                   << " role, but belongs to another";
        op->erase();
        return success();
      });
  return failure(result.wasInterrupted());
}

namespace {
struct WarpSpecializePass
    : nvfp4::impl::WarpSpecializePassBase<WarpSpecializePass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    if (contains<RoleOp>(kernel))
      return;
    SmallVector<Operation *> program;
    for (Operation &op : *kernel.getBody())
      if (!isa<RingCreateOp>(op))
        program.push_back(&op);

    KernelBuilder b(kernel);
    b.setInsertionPointToEnd(kernel.getBody());
    for (const RoleInfo &info : getRoles(kernel)) {
      RoleOp role = b.role(info.name, info.beginWarp, info.endWarp, [&] {
        IRMapping mapping;
        for (Operation *op : program)
          b.clone(*op, mapping);
      });
      if (failed(keepOnly(role, info.engine)))
        return signalPassFailure();
    }
    for (Operation *op : llvm::reverse(program))
      op->erase();
  }
};
} // namespace
