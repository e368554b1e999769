//===- JoinPoints.cpp - Finds where divergent lanes reconverge ------------===//
//
// Post-dominators, by the iterative algorithm of Cooper, Harvey and Kennedy on
// the reversed flow graph. Paths that end in a trap do not count.
//
//===----------------------------------------------------------------------===//

#include "Machine/Program.h"

namespace nvfp4::sim {

using Graph = std::vector<std::vector<uint32_t>>;

/// The node `code.size()` is the exit.
static Graph findSuccessors(const std::vector<Instruction> &code) {
  Graph successors(code.size() + 1);
  for (uint32_t pc = 0; pc < code.size(); ++pc) {
    const Instruction &instruction = code[pc];
    successors[pc] = instruction.targets;
    if (instruction.flow == Instruction::Flow::Exit)
      successors[pc].push_back(code.size());
    if (instruction.guard || instruction.flow == Instruction::Flow::Next)
      successors[pc].push_back(pc + 1);
  }
  return successors;
}

/// The nodes that reach the exit, in post-order of a walk back from it.
static std::vector<uint32_t> walkBackward(const Graph &successors) {
  Graph unvisited(successors.size());
  for (uint32_t node = 0; node < successors.size(); ++node)
    for (uint32_t successor : successors[node])
      unvisited[successor].push_back(node);

  std::vector<uint32_t> order, stack = {uint32_t(successors.size() - 1)};
  std::vector<bool> seen(successors.size());
  while (!stack.empty()) {
    std::vector<uint32_t> &predecessors = unvisited[stack.back()];
    if (predecessors.empty()) {
      order.push_back(stack.back());
      stack.pop_back();
      continue;
    }
    uint32_t next = predecessors.back();
    predecessors.pop_back();
    if (!seen[next])
      stack.push_back(next);
    seen[next] = true;
  }
  return order;
}

void findJoinPoints(std::vector<Instruction> &code) {
  Graph successors = findSuccessors(code);
  std::vector<uint32_t> order = walkBackward(successors);
  std::vector<uint32_t> rank(successors.size());
  for (uint32_t i = 0; i < order.size(); ++i)
    rank[order[i]] = i;

  uint32_t exit = code.size();
  std::vector<uint32_t> parent(successors.size(), noPc);
  parent[exit] = exit;
  auto meet = [&](uint32_t a, uint32_t b) {
    while (a != b) {
      uint32_t &lower = rank[a] < rank[b] ? a : b;
      lower = parent[lower];
    }
    return a;
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t i = order.size() - 1; i-- > 0;) {
      uint32_t node = order[i], common = noPc;
      for (uint32_t successor : successors[node])
        if (parent[successor] != noPc)
          common = common == noPc ? successor : meet(common, successor);
      changed |= parent[node] != common;
      parent[node] = common;
    }
  }
  for (uint32_t pc = 0; pc < exit; ++pc)
    code[pc].join = parent[pc] == exit ? noPc : parent[pc];
}

} // namespace nvfp4::sim
