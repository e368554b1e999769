//===- Cluster.cpp - Where a CTA is in its cluster ------------------------===//

#include "nvfp4/Transforms/Cluster.h"

using namespace mlir;
using namespace mlir::nvfp4;
using nvtile::Axes;

static constexpr Axes kAxes[] = {Axes::Pair, Axes::M, Axes::N, Axes::K};

Cluster::Cluster(const nvtile::KernelSchedule &schedule)
    : sizes{*schedule.ctaGroup, (*schedule.cluster)[0], (*schedule.cluster)[1],
            *schedule.splitK} {}

int64_t Cluster::getSize(Axes axes) const {
  int64_t product = 1;
  for (auto [axis, size] : llvm::zip_equal(kAxes, sizes))
    if (bitEnumContainsAny(axes, axis))
      product *= size;
  return product;
}

SmallVector<Axes> Cluster::split(Axes axes) const {
  return llvm::filter_to_vector(
      kAxes, [&](Axes axis) { return getSize(axes & axis) > 1; });
}

int64_t Cluster::getStride(Axes axis) const {
  return getSize(static_cast<Axes>(llvm::to_underlying(axis) - 1));
}

Int Cluster::getPosition(KernelBuilder &b, Axes axes) const {
  Int position = b.index(0);
  SmallVector<Axes> parts = split(axes);
  for (Axes axis : llvm::reverse(parts))
    position = position * getSize(axis) +
               b.blockId() / getStride(axis) % getSize(axis);
  return position;
}

Int Cluster::getFirstRank(KernelBuilder &b, Axes axes) const {
  Int rank = b.index(0);
  for (Axes axis : split(~axes))
    rank = rank + getPosition(b, axis) * getStride(axis);
  return rank;
}

Int Cluster::getMask(KernelBuilder &b, Axes axes) const {
  int64_t mask = 1;
  for (Axes axis : split(axes))
    for (int64_t step = 1; step < getSize(axis); step *= 2)
      mask |= mask << (step * getStride(axis));
  return b.index(mask) << getFirstRank(b, axes);
}

Int Cluster::getRank(KernelBuilder &b, Axes axis, Int position) const {
  return getFirstRank(b, axis) + position * getStride(axis);
}
