//===- Cluster.h - Where a CTA is in its cluster ----------------*- C++ -*-===//

#ifndef NVFP4_TRANSFORMS_CLUSTER_H
#define NVFP4_TRANSFORMS_CLUSTER_H

#include "nvfp4/Transforms/KernelBuilder.h"

namespace mlir::nvfp4 {

/// The CTAs of a cluster as a grid over `nvtile::Axes`. A CTA's rank is its
/// place in that grid, with the pair axis fastest.
class Cluster {
public:
  explicit Cluster(const nvtile::KernelSchedule &schedule);

  /// The number of CTAs that differ from a given one only along `axes`.
  int64_t getSize(nvtile::Axes axes) const;
  bool hasPairs() const { return getSize(nvtile::Axes::Pair) > 1; }

  /// This CTA's place among those.
  Int getPosition(KernelBuilder &b, nvtile::Axes axes) const;
  /// The bits of their ranks, as an `index`.
  Int getMask(KernelBuilder &b, nvtile::Axes axes) const;
  /// The rank of the CTA that is at `position` along one axis, and level with
  /// this one along the others.
  Int getRank(KernelBuilder &b, nvtile::Axes axis, Int position) const;

  /// The axes in `axes`, one at a time, leaving out those of size 1.
  SmallVector<nvtile::Axes> split(nvtile::Axes axes) const;

private:
  /// The difference in rank between neighbours along one axis.
  int64_t getStride(nvtile::Axes axis) const;
  /// The lowest rank among the CTAs that differ from this one along `axes`.
  Int getFirstRank(KernelBuilder &b, nvtile::Axes axes) const;

  std::array<int64_t, 4> sizes;
};

} // namespace mlir::nvfp4

#endif // NVFP4_TRANSFORMS_CLUSTER_H
