//===- Functions.h - A kernel's attributes and limits -----------*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_DRIVER_FUNCTIONS_H
#define NVFP4_SIMULATOR_DRIVER_FUNCTIONS_H

#include "Driver/State.h"

namespace nvfp4::sim::driver {

int attributeOf(const CUfunc_st &function, CUfunction_attribute attribute);

/// The cluster shape that the PTX or the function's attributes demand.
std::optional<Dim3> requiredCluster(const CUfunc_st &function);

/// The most CTAs that a cluster of `function` may have.
unsigned maxClusterSize(const CUfunc_st &function);

/// How many CTAs fit on one SM at once.
unsigned blocksPerSM(const CUfunc_st &function, uint64_t threads,
                     uint64_t dynamicSharedBytes);

} // namespace nvfp4::sim::driver

#endif // NVFP4_SIMULATOR_DRIVER_FUNCTIONS_H
