//===- AllocateShared.cpp - Lay out shared memory -------------------------===//

#include "Allocation.h"
#include "nvfp4/Transforms/KernelBuilder.h"
#include "nvfp4/Transforms/Passes.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_ALLOCATESHAREDPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

/// Returns the shared memory that keeps a CTA off any SM whose tensor memory
/// has no room for it. It would wait there for another CTA to end, and two
/// clusters that each hold what the other awaits would hang.
///
/// Tensor memory is taken in units, so CTAs that do not fit ask for at least
/// one unit too many. This gives each a larger share of the SM's shared memory
/// than it has of that total.
static int64_t getBytesToReserveTmem(KernelOp kernel, const Target &target) {
  constexpr int64_t unit = 32;
  int64_t bytes = 0;
  kernel.walk([&](TmemAllocOp alloc) {
    bytes = target.getSharedBytesEach(target.tmemColumns + unit,
                                      alloc.getColumns()) +
            1;
  });
  return bytes;
}

namespace {
struct AllocateSharedPass
    : nvfp4::impl::AllocateSharedPassBase<AllocateSharedPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    const Target &target = *getSchedule(kernel).target;
    MemoryLayout layout = layOut(kernel, Memory::Shared);
    if (layout.size > target.sharedMemoryBytes) {
      kernel.emitOpError() << "needs " << layout.size
                           << " bytes of shared memory, but " << target.name
                           << " has " << target.sharedMemoryBytes;
      return signalPassFailure();
    }
    // A grid that starts early could otherwise put more CTAs on some SMs, and
    // leave others idle.
    const ScheduleField<int64_t> &ctas = getSchedule(kernel).ctasPerSm;
    int64_t least = ctas.isGiven() ? target.getSharedBytesEach(*ctas + 1) +
                                         kSwizzleAlignment
                                   : 0;
    kernel.setSharedBytes(
        std::max({layout.size, least, getBytesToReserveTmem(kernel, target)}));
    for (auto [alloc, offset] : layout.offsets) {
      KernelBuilder b(alloc);
      alloc.replaceAllUsesWith(Value(b.wrap(SharedBaseOp::create(b)) + offset));
      alloc.erase();
    }
  }
};
} // namespace
