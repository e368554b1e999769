//===- DecomposeMatmul.h - From a matmul to simpler ops ---------*- C++ -*-===//

#ifndef NVFP4_LINALG_DECOMPOSEMATMUL_H
#define NVFP4_LINALG_DECOMPOSEMATMUL_H

#include "nvfp4/Dialect/NVFP4/NVFP4.h"

namespace mlir::nvfp4 {

/// Replaces `op` by linalg ops, `nvfp4.dequantize` and `nvfp4.quantize`.
void decomposeMatmul(MatmulOpInterface op);

} // namespace mlir::nvfp4

#endif // NVFP4_LINALG_DECOMPOSEMATMUL_H
