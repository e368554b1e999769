//===- Tool.h - What the command-line tools share ---------------*- C++ -*-===//

#ifndef NVFP4_COMPILER_TOOL_H
#define NVFP4_COMPILER_TOOL_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::nvfp4 {

/// Comes first in `main`. Running out of memory or past a limit on the size of
/// files is then an ordinary error, and no exit leaves a temporary file.
class InitTool : llvm::InitLLVM {
public:
  InitTool(int &argc, char **&argv);
};

/// Makes `--version` name our release, as well as LLVM's.
void addVersionPrinter();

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

/// The path of one of our libraries, for the tool that `argv0` started.
std::string getLibraryPath(const char *argv0, StringRef name);

} // namespace mlir::nvfp4

#endif // NVFP4_COMPILER_TOOL_H
