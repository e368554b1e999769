//===- Preparation.h - Kernels that run before a matmul ---------*- C++ -*-===//

#ifndef NVFP4_TRANSFORMS_TILES_PREPARATION_H
#define NVFP4_TRANSFORMS_TILES_PREPARATION_H

#include "nvfp4/Transforms/KernelModule.h"

namespace mlir::nvfp4 {

/// Launches, before `op`, a kernel of plain threads that `build` fills.
/// `buffers` lists the operands of each of the op's problems in turn.
LogicalResult launchPreparation(MatmulOpInterface op, StringRef name,
                                ArrayRef<Value> buffers,
                                const Schedule &schedule, KernelModule &kernels,
                                function_ref<void(nvtile::KernelOp)> build);

} // namespace mlir::nvfp4

#endif // NVFP4_TRANSFORMS_TILES_PREPARATION_H
