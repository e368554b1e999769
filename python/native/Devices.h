//===- Devices.h - Using a device from any thread ---------------*- C++ -*-===//

#ifndef NVFP4_PYTHON_DEVICES_H
#define NVFP4_PYTHON_DEVICES_H

#include "nvfp4/Runner/Device.h"

namespace mlir::nvfp4::python {

/// Makes a device current for a while. Array libraries take the thread's
/// context for their current device, so the old one is put back.
class DeviceScope {
public:
  explicit DeviceScope(const Device &device);
  ~DeviceScope();
  DeviceScope(const DeviceScope &) = delete;
  DeviceScope &operator=(const DeviceScope &) = delete;

private:
  const Device &device;
  bool hasPushed;
};

} // namespace mlir::nvfp4::python

#endif // NVFP4_PYTHON_DEVICES_H
