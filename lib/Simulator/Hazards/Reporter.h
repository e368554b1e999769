//===- Reporter.h - Names places, and prints warnings -----------*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_HAZARDS_REPORTER_H
#define NVFP4_SIMULATOR_HAZARDS_REPORTER_H

#include "Support/Fault.h"

#include <set>
#include <string_view>
#include <vector>

namespace nvfp4::sim {

/// Who ran which instruction.
struct Site {
  /// The CTA's linear index in the grid.
  uint32_t cta = 0;
  uint32_t warp = 0;
  uint32_t line = 0;

  bool operator==(const Site &) const = default;
};

/// There is one for each module.
class Reporter {
public:
  Reporter(std::string_view source, bool hazardsWarn);

  /// "CTA 3, warp 1, line 12: add.s32 %r1, %r2, 1;"
  std::string describe(const Site &site) const;

  /// Prints `message`, which is a string literal, once for the module.
  void warn(FaultKind kind, const char *message, const Site &site);

  /// Reports a fault that the simulation could go on after. It fails, or if
  /// hazards are to warn, it warns once for each line.
  template <typename... Parts>
  void hazard(FaultKind kind, const Site &site, const Parts &...parts) {
    if (!hazardsWarn)
      fail(kind, parts...);
    if (hazardLines.insert(site.line).second)
      printWarning({kind, concat(parts..., "\n  at ", describe(site))});
  }

private:
  bool hazardsWarn;
  std::set<uint32_t> hazardLines;
  std::vector<std::string_view> lines;
  std::set<const char *> warned;
};

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_HAZARDS_REPORTER_H
