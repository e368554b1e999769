//===- WarpOrdering.cpp - What a warp publishes and learns ----------------===//

#include "Machine/Grid.h"

namespace nvfp4::sim {

void Warp::publish(LaneMask lanes) { timeline.publish(id, clock, lanes); }

Epoch Warp::lastPublished() const {
  uint32_t component = timeline.component(View::Executed, id);
  return {component, clock[component]};
}

bool Warp::releasesData(Ordering ordering, Scope reach) const {
  return (ordering.release && ordering.scope >= reach) ||
         !fenced[size_t(reach)].empty();
}

void Warp::release(Clock &target, Ordering ordering, Scope reach) const {
  if (ordering.release && ordering.scope >= reach)
    return target.join(clock);
  target.join(fenced[size_t(reach)]);
  timeline.joinOrder(target, clock);
}

void Warp::acquire(const Clock &source, Ordering ordering, Scope reach) {
  if (ordering.acquire && ordering.scope >= reach)
    return clock.join(source);
  observed[size_t(reach)].join(source);
  timeline.joinOrder(clock, source);
}

void Warp::fence(Ordering ordering) {
  size_t scopes = size_t(ordering.scope) + 1;
  for (size_t scope = 0; ordering.acquire && scope < scopes; ++scope)
    clock.join(observed[scope]);
  if (!ordering.release)
    return;
  publish(active);
  std::fill_n(fenced.begin(), scopes, clock);
}

Access Warp::threadAccess(bool write, bool strong) const {
  Access access =
      asyncAccess(Agent::Thread, write, timeline.now(View::Visible, id));
  access.strong = strong;
  return access;
}

Access Warp::asyncAccess(Agent agent, bool write, Epoch epoch) const {
  return {.site = site(),
          .cluster = timeline.cluster,
          .epoch = epoch,
          .agent = agent,
          .write = write};
}

CopyGroups &Warp::bulkCopies() {
  if (!bulkGroups)
    bulkGroups = std::make_unique<CopyGroups>(timeline);
  return *bulkGroups;
}

CopyGroups &Warp::threadCopies() {
  if (!threadGroups) {
    threadGroups = std::make_unique<CopyGroups>(timeline);
    cluster.threadCopyComponents.push_back(threadGroups->component);
  }
  return *threadGroups;
}

TensorQueue &Warp::tensorQueue() {
  auto [entry, isNew] = queues.try_emplace(firstLane(active));
  if (isNew) {
    entry->second.component = timeline.addComponents(NumTensorStages);
    cluster.tensorQueueComponents.push_back(entry->second.component);
  }
  return entry->second;
}

TensorTransfers &Warp::tensorTransfers(bool isStore) {
  if (!transfers[isStore])
    transfers[isStore] = {timeline.addComponents(NumTensorStages)};
  return *transfers[isStore];
}

void Warp::fenceTensorOperations() {
  for (const auto &[lane, queue] : queues)
    clock.raise({queue.component + Fenced, queue.time});
  for (const auto &transfer : transfers)
    if (transfer)
      clock.raise({transfer->component + Fenced, transfer->time});
}

} // namespace nvfp4::sim
