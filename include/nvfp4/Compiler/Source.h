//===- Source.h - Readies a program for MLIR's parser -----------*- C++ -*-===//

#ifndef NVFP4_COMPILER_SOURCE_H
#define NVFP4_COMPILER_SOURCE_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::nvfp4 {

/// Returns bytecode as it is, and text as UTF-8 with no byte-order mark. Fails
/// on text of an unknown encoding, and on text that is nested so deeply that
/// MLIR, which recurses, might overflow the stack.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
prepareSource(std::unique_ptr<llvm::MemoryBuffer> buffer);

} // namespace mlir::nvfp4

#endif // NVFP4_COMPILER_SOURCE_H
