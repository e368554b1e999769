//===- Profiler.cpp - Prints counters, and writes a timeline --------------===//
//
// The timeline is in Chrome's trace format. Process 0 holds the launches, and
// every CTA that is drawn is a process whose threads are its tracks.
//
//===----------------------------------------------------------------------===//

#include "Timing/Profiler.h"

#include "Support/Fault.h"
#include "Timing/Replay.h"
#include "Timing/Speeds.h"

#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <stdexcept>

namespace nvfp4::sim {

static constexpr std::string_view traceEnd = "\n]}\n";

static long long toNanoseconds(double cycles) {
  return std::llround(cycles * 1000 / speeds::cyclesPerMicrosecond);
}

/// No name needs escaping: the only one from outside is a PTX identifier.
static std::string formatName(const char *of, size_t process, size_t thread,
                              const std::string &name) {
  return concat(R"({"ph":"M","name":")", of, R"(_name","pid":)", process,
                R"(,"tid":)", thread, R"(,"args":{"name":")", name, R"("}})");
}

/// Both ends are rounded first, so that bars which touch do not overlap.
static std::string formatBar(size_t process, size_t thread,
                             const std::string &name, double begin, double end,
                             const std::string &arguments) {
  long long first = toNanoseconds(begin), last = toNanoseconds(end);
  return concat(R"({"ph":"X","cat":"modelled","name":")", name, R"(","pid":)",
                process, R"(,"tid":)", thread, R"(,"ts":)",
                std::to_string(first / 1e3), R"(,"dur":)",
                std::to_string((last - first) / 1e3), R"(,"args":{)", arguments,
                "}}");
}

Profiler::Profiler(bool printsCounters, const std::string &tracePath)
    : printsCounters(printsCounters), tracePath(tracePath) {
  if (tracePath.empty())
    return;
  trace.open(tracePath);
  append(R"({"displayTimeUnit":"ns","otherData":)"
         R"({"times":"modelled for a B200, not measured"},"traceEvents":[)"
         "\n" +
         formatName("process", 0, 0, "Launches (modelled, not measured)"));
}

/// Leaves a whole document, and the position at which to continue it.
void Profiler::append(const std::string &text) {
  trace << text << traceEnd << std::flush;
  if (!trace.seekp(-std::ssize(traceEnd), std::ios::cur))
    throw std::runtime_error(concat("cannot write the trace to '", tracePath,
                                    "': ", std::strerror(errno)));
}

void Profiler::draw(const std::string &kernel, const Profile &profile) {
  std::string text;
  auto add = [&](const std::string &event) { text += ",\n" + event; };
  add(formatBar(0, 0, kernel, elapsed, elapsed + profile.end, ""));

  std::map<uint32_t, std::map<std::string, std::vector<const Span *>>> ctas;
  for (const Span &span : profile.spans)
    ctas[span.cta][span.track].push_back(&span);
  for (const auto &[cta, tracks] : ctas) {
    size_t process = ++lastId;
    add(formatName("process", process, process,
                   concat(kernel, ", CTA ", cta, " (modelled)")));
    for (const auto &[track, spans] : tracks) {
      add(formatName("thread", process, ++lastId, track));
      for (const Span *span : spans)
        add(formatBar(process, lastId, span->name, elapsed + span->begin,
                      elapsed + span->end,
                      concat(R"("PTX line":)", span->line)));
    }
  }
  append(text);
  elapsed += profile.end;
}

void Profiler::report(const std::string &kernel, const Recording &recording) {
  Profile profile = replay(recording);
  if (printsCounters)
    std::fprintf(stderr,
                 "kernel %s\n"
                 "  counted: %u SMs, %.0f MMA cycles on the busiest, %ju bytes "
                 "loaded, %ju stored\n"
                 "  modelled: %.2f us, %ju bytes read from memory\n",
                 kernel.c_str(), profile.usedMultiprocessors, profile.mmaCycles,
                 uintmax_t(profile.loadedBytes), uintmax_t(profile.storedBytes),
                 profile.end / speeds::cyclesPerMicrosecond,
                 uintmax_t(profile.fetchedBytes));
  if (!tracePath.empty())
    draw(kernel, replay(recording, {0, profile.lastCluster}));
}

} // namespace nvfp4::sim
