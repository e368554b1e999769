//===- RaceCheck.cpp - Checks one access against those before it ----------===//

#include "Hazards/RaceCheck.h"

#include <cstring>

namespace nvfp4::sim {

static History &historyOf(Timeline &timeline, Shadow::Memory memory) {
  return memory == Shadow::Memory::Global ? timeline.globalHistory
                                          : timeline.history;
}

RaceCheck::RaceCheck(Timeline &timeline, Shadow::Memory memory,
                     const Access &access, const Clock &clock,
                     const Clock &fencedClock)
    : history(historyOf(timeline, memory)), timeline(timeline), access(access),
      clock(clock), fencedClock(fencedClock),
      stamp(historyOf(timeline, memory).add(access) + wholeWarp) {}

void RaceCheck::setLane(unsigned lane) {
  if (lane == History::laneOf(stamp))
    return;
  stamp += lane - History::laneOf(stamp);
  lastBefore = nothing;
}

/// Whether this access is ordered after `earlier`, proxies aside.
bool RaceCheck::follows(Stamp earlier) const {
  const Access &other = history[earlier];
  if (other.cluster != access.cluster)
    return other.cluster < clock[timeline.settledClusters()] ||
           clock.knows(other.cluster, other.epoch);

  if (other.byThread()) {
    unsigned lane = History::laneOf(earlier), ownLane = History::laneOf(stamp);
    if (access.byThread() && other.epoch.component == access.epoch.component &&
        (lane == ownLane || lane == wholeWarp || ownLane == wholeWarp))
      return true;
    bool needsData = other.write && !access.inAsyncProxy();
    return timeline.covers(clock, needsData ? View::Visible : View::Executed,
                           other.epoch, lane);
  }

  if (clock.knows(other.epoch) ||
      (other.alternative.time && clock.knows(other.alternative)))
    return true;
  // One thread's copies and MMAs run in the order of issue. So does an MMA
  // after whatever its thread knows to have been issued.
  if (!other.inTensorPipeline() || !access.inTensorPipeline())
    return false;
  return other.epoch.component == access.epoch.component ||
         (access.agent == Agent::Mma &&
          clock.knows({other.epoch.component + Issued, other.epoch.time}));
}

bool RaceCheck::lacksProxyFence(Stamp earlier, Shadow::Memory memory) const {
  const Access &other = history[earlier];
  bool needsFence = other.write ? !access.write || access.strong : fencesReads;
  if (!access.inAsyncProxy() || !needsFence || !other.byThread() ||
      other.cluster != access.cluster)
    return false;
  View view =
      memory == Shadow::Memory::Global ? View::AsyncGlobal : View::AsyncShared;
  return !timeline.covers(clock, view, other.epoch, History::laneOf(earlier));
}

/// The ISA asks for these fences, but kernels in wide use leave them out.
void RaceCheck::warnOfMissingFences(const Access &earlier,
                                    Shadow::Memory memory) {
  auto [component, time] = earlier.epoch;
  if (memory == Shadow::Memory::Tensor) {
    bool sameWarp = earlier.site.cta == access.site.cta &&
                    earlier.site.warp == access.site.warp;
    if (!sameWarp && !fencedClock.knows({component + Fenced, time}))
      timeline.reporter.warn(
          FaultKind::Race,
          "tensor memory passes between warps without "
          "tcgen05.fence::before_thread_sync and ::after_thread_sync",
          access.site);
  } else if (earlier.agent == Agent::CpAsync && earlier.write &&
             !access.write && access.inAsyncProxy() &&
             !clock.knows({component + 1, time})) {
    timeline.reporter.warn(FaultKind::Race,
                           "what cp.async wrote is read in the async proxy "
                           "without fence.proxy.async",
                           access.site);
  }
}

static std::string describeAction(const Access &access, unsigned lane) {
  static constexpr const char *agents[] = {"",
                                           "",
                                           "cp.async ",
                                           "st.async ",
                                           "tcgen05 ",
                                           "dealloc ",
                                           "TMA descriptor ",
                                           "TMA ",
                                           "wgmma ",
                                           "tcgen05.cp ",
                                           "tcgen05.mma "};
  std::string text = concat(agents[static_cast<int>(access.agent)],
                            access.write ? "write" : "read");
  return lane == wholeWarp ? text : concat(text, " by lane ", lane);
}

void RaceCheck::report(FaultKind kind, std::string_view problem, Stamp earlier,
                       const Shadow &shadow, uint64_t offset) const {
  const Access &other = history[earlier];
  std::string place = other.cluster >= timeline.firstOfLaunch
                          ? timeline.reporter.describe(other.site)
                          : concat("CTA ", other.site.cta, ", warp ",
                                   other.site.warp, ", line ", other.site.line,
                                   " of an earlier launch, which only "
                                   "griddepcontrol.wait waits for");
  timeline.reporter.hazard(
      kind, access.site, describeAction(access, History::laneOf(stamp)), " of ",
      shadow.describe(offset), " ", problem, "\n  earlier ",
      describeAction(other, History::laneOf(earlier)), " at ", place);
}

void RaceCheck::addRead(Shadow &shadow, Shadow::Cell &cell) {
  auto standsFor = [&](Stamp earlier) {
    const Access &other = history[earlier];
    return !earlier ||
           (other.cluster == access.cluster &&
            other.epoch.component == access.epoch.component) ||
           follows(earlier);
  };
  auto replaceOne = [&](auto &reads) {
    for (Stamp &read : reads) {
      if (standsFor(read)) {
        read = stamp;
        return true;
      }
    }
    return false;
  };
  if (replaceOne(cell.reads))
    return;
  // Every cluster may read the same operand. One reader from another cluster
  // is enough to show that a later write races.
  for (unsigned i : {0, 1}) {
    if (history[cell.reads[i]].cluster != access.cluster) {
      cell.reads[1 - i] = stamp;
      return;
    }
  }
  if (!replaceOne(shadow.moreReads(cell)))
    shadow.moreReads(cell).push_back(stamp);
}

/// Applies the access to an unsplit cell. Returns whether the outcome depended
/// on the cell alone.
bool RaceCheck::update(const Range &range, Shadow::Cell &cell, uint64_t base,
                       uint64_t size) {
  Shadow &shadow = range.shadow;
  auto races = [&](Stamp earlier) {
    if (!earlier || (access.strong && history[earlier].strong))
      return false;
    if (!follows(earlier))
      return true;
    warnOfMissingFences(history[earlier], shadow.memory);
    return false;
  };

  bool reusable = !cell.link;
  sawUnwritten |= !cell.write;
  sawReads |= cell.reads[0] != 0;
  if (cell.write) {
    if (writers.empty() || (!access.byThread() && writers.back() != cell.write))
      writers.push_back(cell.write);
    if (history[cell.write].agent == Agent::BarrierInit && !replacesBarrier)
      report(FaultKind::Barrier, "hits an mbarrier that was not invalidated",
             cell.write, shadow, base);
    if (races(cell.write)) {
      auto [before, after] = range.values;
      uint64_t skip = base - range.begin;
      if (!after || std::memcmp(before + skip, after + skip, size) != 0)
        report(FaultKind::Race, "is not ordered after a write", cell.write,
               shadow, base);
      reusable = false;
    } else if (lacksProxyFence(cell.write, shadow.memory)) {
      report(FaultKind::Race, "follows a write with no fence.proxy.async",
             cell.write, shadow, base);
    }
  }

  if (!access.write) {
    addRead(shadow, cell);
    return reusable && !cell.link;
  }
  auto checkReads = [&](const auto &reads) {
    for (Stamp read : reads) {
      if (races(read))
        report(FaultKind::Race, "is not ordered after a read", read, shadow,
               base);
      else if (read && lacksProxyFence(read, shadow.memory))
        report(FaultKind::Race, "follows a read with no fence.proxy.async",
               read, shadow, base);
    }
  };
  checkReads(cell.reads);
  if (cell.link)
    checkReads(shadow.moreReads(cell));
  if (access.agent != Agent::Dealloc) {
    shadow.clear(cell);
    cell.write = stamp;
  }
  return reusable;
}

void RaceCheck::visit(const Range &range, Shadow::Cell &cell, uint64_t base,
                      uint64_t size) {
  bool covered = base >= range.begin && base + size <= range.end;
  if (covered && !cell.isSplit()) {
    Shadow::Cell before = cell;
    if (before == lastBefore) {
      cell = lastAfter;
    } else if (update(range, cell, base, size)) {
      lastBefore = before;
      lastAfter = cell;
    }
    return;
  }
  uint64_t step = size / 4;
  for (Shadow::Cell &quarter : range.shadow.split(cell)) {
    if (base < range.end && base + step > range.begin)
      visit(range, quarter, base, step);
    base += step;
  }
  if (base <= range.end)
    range.shadow.tryJoin(cell);
}

} // namespace nvfp4::sim
