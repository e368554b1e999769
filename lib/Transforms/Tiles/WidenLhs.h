//===- WidenLhs.h - Copy activations to 16 bits -----------------*- C++ -*-===//

#ifndef NVFP4_TRANSFORMS_TILES_WIDENLHS_H
#define NVFP4_TRANSFORMS_TILES_WIDENLHS_H

#include "nvfp4/Transforms/KernelModule.h"

namespace mlir::nvfp4 {

/// Launches, before `op`, a kernel that writes the left operand of each problem
/// to scratch memory as wgmma reads it: 16 bits wide, in the order of
/// Fragments.h, and padded with zeros to whole groups. That copy, which has no
/// scales, becomes the problem's left operand.
LogicalResult widenLhs(MatmulOpInterface op, MutableArrayRef<Problem> problems,
                       const Schedule &schedule, KernelModule &kernels);

} // namespace mlir::nvfp4

#endif // NVFP4_TRANSFORMS_TILES_WIDENLHS_H
