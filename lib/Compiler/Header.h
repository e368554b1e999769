//===- Header.h - The C view of a compiled module ---------------*- C++ -*-===//

#ifndef NVFP4_LIB_COMPILER_HEADER_H
#define NVFP4_LIB_COMPILER_HEADER_H

#include "nvfp4/Conversion/Host/Signature.h"

namespace mlir::nvfp4 {

/// The module's signatures. Reports if there are none, or if a C or C++ program
/// could not call one by its name.
FailureOr<std::vector<Signature>> getCSignatures(ModuleOp module);

} // namespace mlir::nvfp4

#endif // NVFP4_LIB_COMPILER_HEADER_H
