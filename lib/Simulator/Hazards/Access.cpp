//===- Access.cpp - Records of memory accesses ----------------------------===//

#include "Hazards/Access.h"

namespace nvfp4::sim {

Stamp History::add(const Access &access) {
  uint32_t &index =
      recent[(access.site.line * 2 + access.write + access.site.warp * 131) %
             recent.size()];
  if (accesses[index] != access) {
    if (accesses.size() >> (32 - laneBits))
      fail(FaultKind::Unsupported,
           "the launch makes too many memory accesses to check");
    index = accesses.size();
    accesses.push_back(access);
  }
  return index << laneBits;
}

} // namespace nvfp4::sim
