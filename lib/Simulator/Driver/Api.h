//===- Api.h - The driver API's declarations, exported ----------*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_DRIVER_API_H
#define NVFP4_SIMULATOR_DRIVER_API_H

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

/// Exports a function that cuda.h no longer declares.
#define NVFP4_EXPORT extern "C" [[gnu::visibility("default")]]

#endif // NVFP4_SIMULATOR_DRIVER_API_H
