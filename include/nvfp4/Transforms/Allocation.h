//===- Allocation.h - Laying out on-chip memory -----------------*- C++ -*-===//

#ifndef NVFP4_TRANSFORMS_ALLOCATION_H
#define NVFP4_TRANSFORMS_ALLOCATION_H

#include "nvfp4/Dialect/NVTile/NVTile.h"

namespace mlir::nvfp4 {

/// Where the allocations of one memory lie.
struct MemoryLayout {
  SmallVector<std::pair<nvtile::AllocOp, int64_t>> offsets;
  int64_t size = 0;
};

/// Packs a kernel's allocations in `memory`, the most aligned first.
inline MemoryLayout layOut(nvtile::KernelOp kernel, nvtile::Memory memory) {
  auto allocs = llvm::filter_to_vector(
      kernel.getOps<nvtile::AllocOp>(),
      [&](nvtile::AllocOp alloc) { return alloc.getMemory() == memory; });
  llvm::stable_sort(allocs, [](nvtile::AllocOp a, nvtile::AllocOp b) {
    return a.getAlignment() > b.getAlignment();
  });
  MemoryLayout layout;
  for (nvtile::AllocOp alloc : allocs) {
    int64_t offset = llvm::alignTo(layout.size, alloc.getAlignment());
    layout.offsets.emplace_back(alloc, offset);
    layout.size = offset + alloc.getSize();
  }
  return layout;
}

} // namespace mlir::nvfp4

#endif // NVFP4_TRANSFORMS_ALLOCATION_H
