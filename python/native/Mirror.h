//===- Mirror.h - Copies of host arrays on a device -------------*- C++ -*-===//

#ifndef NVFP4_PYTHON_NATIVE_MIRROR_H
#define NVFP4_PYTHON_NATIVE_MIRROR_H

#include "Arrays.h"
#include "nvfp4/Runner/Device.h"

#include <optional>

namespace mlir::nvfp4::python {

/// Copies arrays to a device. Those whose spans overlap share one buffer there.
class Mirror {
public:
  Mirror(const Device &device, llvm::ArrayRef<std::optional<Array>> arrays);

  /// That of an array's first element, or null if it has none.
  char *getAddress(size_t number) const { return addresses[number]; }

private:
  std::vector<DeviceBuffer> buffers;
  std::vector<char *> addresses;
};

} // namespace mlir::nvfp4::python

#endif // NVFP4_PYTHON_NATIVE_MIRROR_H
