//===- WidenLhs.h - Copy activations to 16 bits -----------------*- C++ -*-===//

#ifndef NVFP4_TRANSFORMS_TILES_WIDENLHS_H
#define NVFP4_TRANSFORMS_TILES_WIDENLHS_H

#include "nvfp4/Transforms/KernelModule.h"

namespace mlir::nvfp4 {

/// Takes scratch memory for a 16-bit copy of each problem's left operand.
SmallVector<Value> allocateWidened(MatmulOpInterface op,
                                   ArrayRef<Problem> problems);

/// Launches, before `op`, a kernel that writes those copies as wgmma reads
/// them: in the order of Fragments.h, and padded with zeros to whole groups.
/// Each has no scales, and becomes its problem's left operand. The kernel also
/// clears the flags of `partials`, if there are any.
LogicalResult widenLhs(MatmulOpInterface op, MutableArrayRef<Problem> problems,
                       ValueRange widened, Value partials,
                       const Schedule &schedule, KernelModule &kernels);

} // namespace mlir::nvfp4

#endif // NVFP4_TRANSFORMS_TILES_WIDENLHS_H
