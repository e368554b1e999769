//===- Grid.cpp - One launch ----------------------------------------------===//

#include "Machine/Grid.h"

#include <list>

namespace nvfp4::sim {

Grid::Grid(const DeviceConfig &device, GlobalMemory &memory,
           const Program &program, Reporter &reporter,
           const LaunchConfig &config)
    : device(device), memory(memory), program(program), reporter(reporter),
      config(config), clusters({config.grid[0] / config.cluster[0],
                                config.grid[1] / config.cluster[1],
                                config.grid[2] / config.cluster[2]}),
      warpsPerCta((volume(config.block) + warpSize - 1) / warpSize),
      sharedBytes(config.dynamicSharedBytes
                      ? program.dynamicSharedBegin + config.dynamicSharedBytes
                      : program.staticSharedEnd),
      firstCluster(memory.nextCluster), settledAtStart(memory.settledClusters),
      settledForDependents(firstCluster) {}

/// Registers are left out of account, as PTX does not fix their number.
uint32_t Grid::countResidentClusters() const {
  constexpr uint32_t sharedPerSm = 228 * 1024, warpsPerSm = 64, ctasPerSm = 32;
  uint32_t ctas = std::min(
      {sharedPerSm / sharedBytes, warpsPerSm / warpsPerCta, ctasPerSm});
  return std::max<uint32_t>(1, std::max(1U, ctas) * device.multiprocessors /
                                   volume(config.cluster));
}

void Grid::run() {
  if (volume(config.grid) + firstCluster > INT32_MAX)
    fail(FaultKind::Unsupported, "the grid has too many CTAs to simulate");
  uint32_t total = volume(clusters);
  memory.nextCluster += total;

  std::list<Cluster> running;
  auto startAnother = [&] {
    while (cancelled.erase(nextToStart))
      ++nextToStart;
    if (nextToStart == total || running.size() == countResidentClusters())
      return false;
    if (running.emplace_back(*this, nextToStart++).run())
      running.pop_back();
    return true;
  };
  auto resumeAll = [&] {
    bool progressed = false;
    running.remove_if([&](Cluster &cluster) {
      uint64_t before = cluster.progress;
      bool finished = cluster.run();
      progressed |= cluster.progress != before;
      return finished;
    });
    return progressed;
  };
  while (startAnother() || resumeAll())
    ;
  if (!running.empty())
    running.front().reportDeadlock();
  memory.settledClusters = settledForDependents;
}

Dim3 Grid::ctaPosition(uint32_t index, uint32_t rank) const {
  Dim3 position = unflatten(index, clusters),
       inner = unflatten(rank, config.cluster);
  for (unsigned axis = 0; axis < position.size(); ++axis)
    position[axis] = position[axis] * config.cluster[axis] + inner[axis];
  return position;
}

std::optional<uint32_t> Grid::cancelCluster(Cluster &thief) {
  // Each cluster gets the share that it would if all ran at the same speed.
  uint64_t victim = uint64_t(thief.workIndex) + countResidentClusters();
  if (victim < nextToStart || victim >= volume(clusters) ||
      !cancelled.insert(victim).second)
    return std::nullopt;
  return thief.workIndex = victim;
}

std::vector<Lanes> Grid::takeRegisterFile() {
  if (spareRegisterFiles.empty())
    return std::vector<Lanes>(program.numRegisters);
  std::vector<Lanes> file = std::move(spareRegisterFiles.back());
  spareRegisterFiles.pop_back();
  return file;
}

void Grid::returnRegisterFile(std::vector<Lanes> file) {
  spareRegisterFiles.push_back(std::move(file));
}

} // namespace nvfp4::sim
