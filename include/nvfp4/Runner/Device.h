//===- Device.h - A GPU, or the simulator -----------------------*- C++ -*-===//

#ifndef NVFP4_RUNNER_DEVICE_H
#define NVFP4_RUNNER_DEVICE_H

#include "nvfp4-c/Launch.h"
#include "nvfp4/Runtime/Driver.h"

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

#include <memory>

/// Calls a driver function on a `Device`, and gives an `llvm::Error`.
#define NVFP4_CUDA(device, name, ...)                                          \
  (device).call<decltype(&::name)>(NVFP4_DRIVER_SYMBOL(name), __VA_ARGS__)

namespace mlir::nvfp4 {

enum class DeviceKind {
  /// A GPU that we can compile for, or else the simulator.
  Auto,
  Gpu,
  Simulator
};

/// Frees its memory when it is destroyed.
using DeviceBuffer = std::shared_ptr<void>;

/// A device and its primary context. It must outlive its buffers.
class Device {
public:
  /// Opens a driver's first device, and makes its context current on the
  /// calling thread. If `target` is not empty, the device must be such a chip.
  static llvm::Expected<std::unique_ptr<Device>>
  open(DeviceKind kind, StringRef target, StringRef simulatorPath);
  /// Opens a device of the driver at `path`, or if that is empty, of NVIDIA's.
  /// The current context stays as it is.
  static llvm::Expected<std::unique_ptr<Device>>
  retain(StringRef path, int ordinal, StringRef target = "");
  ~Device();
  Device(const Device &) = delete;
  Device &operator=(const Device &) = delete;

  bool isSimulator() const { return !driverPath.empty(); }
  StringRef getName() const { return name; }
  /// Such as "sm_100a".
  StringRef getTarget() const { return target; }
  int getOrdinal() const { return ordinal; }
  CUcontext getContext() const { return context; }
  /// Whether the calling thread's context is one of this device's.
  bool isCurrent() const;
  llvm::Expected<int> getAttribute(CUdevice_attribute attribute) const;

  /// Settings that send a call to this device.
  nvfp4_launch getLaunch() const;

  /// An empty buffer is null.
  llvm::Expected<DeviceBuffer> allocate(size_t bytes) const;
  llvm::Expected<DeviceBuffer> upload(ArrayRef<uint8_t> bytes) const;
  llvm::Error download(const void *source,
                       MutableArrayRef<uint8_t> bytes) const;

  template <typename Function, typename... Arguments>
  llvm::Error call(const char *symbol, Arguments... arguments) const {
    auto function = reinterpret_cast<Function>(find(symbol));
    return check(symbol, function ? function(arguments...)
                                  : CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER);
  }

private:
  Device(StringRef driverPath, int ordinal)
      : driverPath(driverPath), ordinal(ordinal) {}
  static llvm::Expected<std::unique_ptr<Device>> openDriver(StringRef path,
                                                            StringRef target);
  llvm::Error identify();
  void *find(const char *symbol) const;
  llvm::Error check(const char *symbol, CUresult result) const;

  std::string driverPath, name, target;
  int ordinal;
  const nvfp4rt::Driver *driver = nullptr;
  CUdevice device = 0;
  CUcontext context = nullptr;
};

} // namespace mlir::nvfp4

#endif // NVFP4_RUNNER_DEVICE_H
