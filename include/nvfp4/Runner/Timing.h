//===- Timing.h - Times work on a GPU, with a cold L2 -----------*- C++ -*-===//

#ifndef NVFP4_RUNNER_TIMING_H
#define NVFP4_RUNNER_TIMING_H

#include "nvfp4/Runner/Arguments.h"

namespace mlir::nvfp4 {

/// Microseconds for one launch, over several measurements.
struct Timing {
  double median, least, most;
};

/// Times launches that follow each other in a CUDA graph, so that the host is
/// not measured. Each works on the next of several copies of the arguments,
/// which together are far larger than L2.
class ColdTimer {
public:
  using Launch = function_ref<llvm::Error(DeviceArguments &, CUstream)>;

  /// Fails on the simulator, whose time says nothing of a GPU's.
  static llvm::Expected<ColdTimer> create(const Device &device,
                                          const CompiledFunction &function,
                                          const HostArguments &arguments);

  /// Times the function itself.
  llvm::Expected<Timing> time();

  /// Times other work on the same arguments.
  llvm::Expected<Timing> time(Launch launch);

private:
  explicit ColdTimer(const Device &device) : device(&device) {}

  const Device *device;
  std::vector<DeviceArguments> copies;
  /// Overwritten before each measurement, if the copies are too few to fill L2.
  DeviceBuffer filler;
  size_t fillerBytes = 0;
};

/// Times a function with a `ColdTimer` of its own.
llvm::Expected<Timing> timeCold(const Device &device,
                                const CompiledFunction &function,
                                const HostArguments &arguments);

} // namespace mlir::nvfp4

#endif // NVFP4_RUNNER_TIMING_H
