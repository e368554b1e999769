//===- DeviceMemory.h - Whether kernels can address memory ------*- C++ -*-===//

#ifndef NVFP4_LIB_RUNTIME_DEVICEMEMORY_H
#define NVFP4_LIB_RUNTIME_DEVICEMEMORY_H

#include "Operand.h"

namespace nvfp4rt {

/// False if `span` starts in host memory that the driver does not know, or runs
/// past the end of the device memory in which it starts. If there is no driver
/// or no context to ask, fails the current call and returns false.
bool isDeviceMemory(Span span);

} // namespace nvfp4rt

#endif // NVFP4_LIB_RUNTIME_DEVICEMEMORY_H
