//===- Passes.h - Between linalg and nvfp4 ----------------------*- C++ -*-===//

#ifndef NVFP4_LINALG_PASSES_H
#define NVFP4_LINALG_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::nvfp4 {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "nvfp4/Linalg/Passes.h.inc"

} // namespace mlir::nvfp4

#endif // NVFP4_LINALG_PASSES_H
