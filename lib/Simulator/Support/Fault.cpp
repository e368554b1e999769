//===- Fault.cpp - What the simulator reports -----------------------------===//

#include "Support/Fault.h"

#include <cstdio>

namespace nvfp4::sim {

static void print(const char *severity, const Fault &fault) {
  static constexpr const char *names[] = {
      "race",       "deadlock", "barrier", "bounds",     "uninitialized",
      "descriptor", "leak",     "misuse",  "unsupported"};
  std::fprintf(stderr, "%s: %s: %s\n", severity,
               names[static_cast<int>(fault.kind)], fault.message.c_str());
}

void printFault(const Fault &fault) { print("error", fault); }

void printWarning(const Fault &fault) { print("warning", fault); }

std::ostream &operator<<(std::ostream &stream, Hex hex) {
  return stream << "0x" << std::hex << hex.value << std::dec;
}

} // namespace nvfp4::sim
