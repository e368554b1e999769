//===- Recording.cpp - What each warp of a launch did ---------------------===//

#include "Timing/Recording.h"

#include "Machine/Grid.h"

#include <utility>

namespace nvfp4::sim {

void Recording::observe(const Warp &warp, const Event &event) {
  const Grid &grid = warp.cluster.grid;
  if (clusters.empty()) {
    clusters.resize(volume(grid.clusters));
    multiprocessors = grid.device.multiprocessors;
    clusterSize = volume(grid.config.cluster);
    residentClusters = grid.countResidentClusters();
    isDependent = grid.config.dependent;
  }
  ClusterRecord &cluster = clusters[warp.cluster.index];
  cluster.warps.resize(size_t(clusterSize) * grid.warpsPerCta);
  WarpRecord &record = cluster.warps[warp.id];
  record.cta = warp.cta.id;
  record.rank = warp.cta.rank;
  record.index = warp.index;

  Step step = {event,
               warp.executed - std::exchange(record.executed, warp.executed),
               warp.site().line};
  // How often a wait spins depends on the order of simulation, not on time.
  std::vector<Step> &steps = record.steps;
  if ((event.kind == Event::Poll || event.kind == Event::Wait) &&
      !steps.empty() && steps.back().kind == Event::Poll &&
      steps.back().object == event.object && steps.back().line == step.line) {
    step.instructions = steps.back().instructions;
    steps.pop_back();
  }
  if (event.object && event.kind != Event::Poll) {
    auto [entry, isNew] = cluster.roundIndices.try_emplace(
        {event.object, event.phase}, cluster.rounds.size());
    if (isNew)
      cluster.rounds.push_back(0);
    step.phase = entry->second;
    cluster.rounds[step.phase] += event.kind != Event::Wait;
  }
  steps.push_back(step);
}

} // namespace nvfp4::sim
