//===- Engines.cpp - Asynchronous work that belongs to one warp -----------===//

#include "Machine/Engines.h"

namespace nvfp4::sim {

uint32_t CopyGroups::issue(LaneMask lanes) {
  ++time;
  for (unsigned lane : lanesOf(lanes))
    last[lane] = time;
  return time;
}

void CopyGroups::commit(LaneMask lanes) {
  for (unsigned lane : lanesOf(lanes))
    groups[lane].push_back(last[lane]);
}

uint32_t CopyGroups::lastIssued(LaneMask lanes) const {
  uint32_t result = 0;
  for (unsigned lane : lanesOf(lanes))
    result = std::max(result, last[lane]);
  return result;
}

uint32_t CopyGroups::completedTime(LaneMask lanes, uint64_t pending) const {
  uint32_t result = 0;
  for (unsigned lane : lanesOf(lanes))
    if (size_t count = groups[lane].size(); count > pending)
      result = std::max(result, groups[lane][count - pending - 1]);
  return result;
}

void LoadScoreboard::addLoad(const std::vector<uint32_t> &registers,
                             uint32_t numRegisters) {
  origin.resize(numRegisters);
  used.push_back(false);
  for (uint32_t index : registers)
    origin[index] = completed + used.size();
}

uint32_t LoadScoreboard::observe(const Instruction &instruction) {
  uint32_t moved = 0;
  for (uint32_t index : instruction.reads) {
    if (origin[index] <= completed)
      continue;
    if (instruction.isMove)
      moved = origin[index];
    else
      used[origin[index] - completed - 1] = true;
  }
  for (uint32_t index : instruction.writes)
    origin[index] = moved;
  for (; !used.empty() && used.front(); ++completed)
    used.erase(used.begin());
  return completed;
}

void LoadScoreboard::completeAll() {
  completed += used.size();
  used.clear();
}

} // namespace nvfp4::sim
