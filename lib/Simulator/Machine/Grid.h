//===- Grid.h - One launch --------------------------------------*- C++ -*-===//
//
// Clusters run one after another, so memory does not grow with the grid. A
// cluster that waits for a flag in global memory is set aside while others run,
// up to as many as the GPU would hold at once.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_SIMULATOR_MACHINE_GRID_H
#define NVFP4_SIMULATOR_MACHINE_GRID_H

#include "Machine/Cluster.h"
#include "Machine/GlobalMemory.h"

namespace nvfp4::sim {

/// The position of the `index`th element of a box of `size`, x fastest.
inline Dim3 unflatten(uint32_t index, const Dim3 &size) {
  return {index % size[0], index / size[0] % size[1],
          index / size[0] / size[1]};
}

class Grid {
public:
  Grid(const DeviceConfig &device, GlobalMemory &memory, const Program &program,
       Reporter &reporter, const LaunchConfig &config);

  void run();

  /// How many clusters the GPU holds at once.
  uint32_t countResidentClusters() const;
  /// Where the CTA of `rank` in cluster `index` lies in the grid.
  Dim3 ctaPosition(uint32_t index, uint32_t rank) const;
  /// Cancels a cluster that has not started, so that `thief` can do its work.
  /// Returns its index.
  std::optional<uint32_t> cancelCluster(Cluster &thief);

  /// Register files are reused, since they are large and need no clearing.
  std::vector<Lanes> takeRegisterFile();
  void returnRegisterFile(std::vector<Lanes> file);

  const DeviceConfig &device;
  GlobalMemory &memory;
  const Program &program;
  Reporter &reporter;
  const LaunchConfig &config;

  const Dim3 clusters;
  const uint32_t warpsPerCta;
  /// For each CTA, with the reserved part.
  const uint32_t sharedBytes;
  /// Numbers of clusters, which count on from earlier launches: this launch's
  /// first, and the first that may be unfinished when it or the next starts.
  const uint32_t firstCluster;
  const uint32_t settledAtStart;
  uint32_t settledForDependents;

private:
  std::set<uint32_t> cancelled;
  uint32_t nextToStart = 0;
  std::vector<std::vector<Lanes>> spareRegisterFiles;
};

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_MACHINE_GRID_H
