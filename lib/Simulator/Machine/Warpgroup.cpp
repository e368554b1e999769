//===- Warpgroup.cpp - Four warps that run wgmma together -----------------===//

#include "Machine/Warpgroup.h"

#include <algorithm>

namespace nvfp4::sim {

Epoch Warpgroup::issue(Warp &warp) {
  Member &member = members[warp.index % size];
  ++member.issued;
  member.origin.resize(warp.program.numRegisters);
  for (uint32_t index : warp.instruction().writes)
    member.origin[index] = member.issued;
  warp.timeline.joinOrder(knowledge[member.issued], warp.clock);
  warp.busyWarpgroup = this;
  ++version;
  return {component, member.issued};
}

void Warpgroup::commit(const Warp &warp) {
  Member &member = members[warp.index % size];
  member.groups.push_back(member.issued);
}

bool Warpgroup::tryWait(Warp &warp, uint64_t pending) {
  Member &member = members[warp.index % size];
  size_t count = member.groups.size();
  uint32_t time = count > pending ? member.groups[count - pending - 1] : 0;
  if (time <= member.completed)
    return true;
  if (std::ranges::min_element(members, {}, &Member::issued)->issued < time)
    return false;
  member.completed = time;
  warp.clock.join(knowledge[time]);
  warp.clock.raise({component, time});
  if (time == member.issued)
    warp.busyWarpgroup = nullptr;
  uint32_t oldest =
      std::ranges::min_element(members, {}, &Member::completed)->completed;
  knowledge.erase(knowledge.begin(), knowledge.upper_bound(oldest));
  return true;
}

void Warpgroup::checkRegisters(Warp &warp) {
  Member &member = members[warp.index % size];
  const Instruction &instruction = warp.instruction();
  uint32_t latest = 0;
  for (uint32_t index : instruction.reads)
    latest = std::max(latest, member.origin[index]);
  if (latest > member.completed && !instruction.isMove)
    warp.hazard(FaultKind::Race,
                "the result of a wgmma is read before wgmma.wait_group");
  for (uint32_t index : instruction.writes)
    member.origin[index] = latest;
}

} // namespace nvfp4::sim
