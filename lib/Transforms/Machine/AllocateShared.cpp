//===- AllocateShared.cpp - Lay out shared memory -------------------------===//

#include "nvfp4/Transforms/Allocation.h"
#include "nvfp4/Transforms/KernelBuilder.h"
#include "nvfp4/Transforms/Passes.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_ALLOCATESHAREDPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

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
    ScheduleField<int64_t> ctas = getSchedule(kernel).ctasPerSm;
    int64_t least = ctas.isGiven() ? target.getSharedBytesEach(*ctas + 1) +
                                         kSwizzleAlignment
                                   : 0;
    kernel.setSharedBytes(std::max<int64_t>(
        {layout.size, least, int64_t(kernel.getSharedBytes())}));
    for (auto [alloc, offset] : layout.offsets) {
      KernelBuilder b(alloc);
      alloc.replaceAllUsesWith(Value(b.wrap(SharedBaseOp::create(b)) + offset));
      alloc.erase();
    }
  }
};
} // namespace
