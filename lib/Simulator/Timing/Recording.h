//===- Recording.h - What each warp of a launch did -------------*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_TIMING_RECORDING_H
#define NVFP4_SIMULATOR_TIMING_RECORDING_H

#include "Machine/Observer.h"

#include <cstddef>
#include <map>
#include <vector>

namespace nvfp4::sim {

/// An event whose `phase` is an index into the cluster's rounds.
struct Step : Event {
  /// Those since the step before, without the spins of a wait.
  uint64_t instructions;
  uint32_t line;
};

struct WarpRecord {
  uint32_t cta = 0, rank = 0, index = 0;
  std::vector<Step> steps;
  /// The instructions that the steps account for.
  uint64_t executed = 0;
};

struct ClusterRecord {
  /// Empty if launch control cancelled the cluster.
  std::vector<WarpRecord> warps;
  /// For each round of each barrier, the arrivals and signals that make it up.
  std::vector<uint32_t> rounds;
  std::map<std::pair<const Waitable *, uint64_t>, size_t> roundIndices;
};

struct Recording : Observer {
  void observe(const Warp &warp, const Event &event) override;

  std::vector<ClusterRecord> clusters;
  uint32_t multiprocessors = 0, clusterSize = 0, residentClusters = 0;
  bool isDependent = false;
};

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_TIMING_RECORDING_H
