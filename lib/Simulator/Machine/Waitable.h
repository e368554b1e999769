//===- Waitable.h - Something that a warp can wait for ----------*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_MACHINE_WAITABLE_H
#define NVFP4_SIMULATOR_MACHINE_WAITABLE_H

#include <cstdint>
#include <string>

namespace nvfp4::sim {

class Waitable {
public:
  virtual ~Waitable() = default;

  /// Names it, and says what it still lacks, for a deadlock report.
  virtual std::string describe() const = 0;

  /// Waiters wake when this changes.
  uint64_t version = 0;
};

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_MACHINE_WAITABLE_H
