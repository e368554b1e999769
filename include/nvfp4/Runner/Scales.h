//===- Scales.h - Checks scales before they are uploaded --------*- C++ -*-===//

#ifndef NVFP4_RUNNER_SCALES_H
#define NVFP4_RUNNER_SCALES_H

#include "nvfp4/Conversion/Host/Signature.h"

#include "llvm/Support/Error.h"

namespace mlir::nvfp4 {

/// Where an argument's elements are in host memory. A scalar has none.
struct HostView {
  const uint8_t *first = nullptr;
  ArrayRef<int64_t> sizes, strides;
};

/// Fails if a function would read a negative scale from one of `arguments`.
llvm::Error checkScales(const Signature &signature,
                        ArrayRef<HostView> arguments);

} // namespace mlir::nvfp4

#endif // NVFP4_RUNNER_SCALES_H
