//===- Files.h - Programs and results on disk -------------------*- C++ -*-===//

#ifndef NVFP4_COMPILER_FILES_H
#define NVFP4_COMPILER_FILES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::nvfp4 {

/// A compiler context whose diagnostics go to stderr, with the source lines.
class ToolContext {
public:
  ToolContext();

  /// Reads a file, or stdin for "-". Returns null on failure.
  OwningOpRef<ModuleOp> readProgram(StringRef path);

  /// Prints the error, if there is one.
  static LogicalResult report(llvm::Error error);

private:
  std::unique_ptr<MLIRContext> context;
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler handler;
};

/// Reads a file, or stdin for "-".
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> readFile(StringRef path);

/// Writes a file, or stdout for "-". The old file stays until the new is whole.
llvm::Error writeFile(StringRef path, StringRef contents);

/// The path of one of our libraries, for the tool that `argv0` started.
std::string getLibraryPath(const char *argv0, StringRef name);

} // namespace mlir::nvfp4

#endif // NVFP4_COMPILER_FILES_H
