//===- Reporter.h - Names places in a kernel, and prints warnings -*- C++
//-*-===//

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
  explicit Reporter(std::string_view source);

  /// "line 12: add.s32 %r1, %r2, 1;"
  std::string quote(uint32_t line) const;
  /// "CTA 3, warp 1, line 12: add.s32 %r1, %r2, 1;"
  std::string describe(const Site &site) const;

  /// Prints `message`, which is a string literal, once for the module.
  void warn(FaultKind kind, const char *message, const Site &site);

private:
  std::vector<std::string_view> lines;
  std::set<const char *> warned;
};

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_HAZARDS_REPORTER_H
