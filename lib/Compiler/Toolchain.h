//===- Toolchain.h - Finds and runs other programs --------------*- C++ -*-===//

#ifndef NVFP4_LIB_COMPILER_TOOLCHAIN_H
#define NVFP4_LIB_COMPILER_TOOLCHAIN_H

#include "nvfp4/Compiler/Files.h"

#include "mlir/IR/Location.h"

namespace mlir::nvfp4 {

/// The path in an environment variable, with a leading `~` expanded.
std::string getPathVariable(StringRef name, StringRef otherwise = "");

/// As `CompileOptions::toolkit` says.
FailureOr<std::string> findToolkit(StringRef requested, Location loc);

/// One run of a program that reads files and writes one with `-o`. They are
/// removed afterwards. No shell is involved.
class ToolRun {
public:
  explicit ToolRun(Location loc) : loc(loc) {}

  /// Writes a file and returns its path. `execute` reports a failure.
  std::string addInput(StringRef extension, StringRef contents);

  /// Returns what the program wrote, or reports what it printed.
  FailureOr<std::string> execute(const std::string &program,
                                 ArrayRef<std::string> arguments);

private:
  Location loc;
  std::vector<ScratchFile> files;
  /// Why the program cannot be run, if it cannot.
  std::string problem;
};

} // namespace mlir::nvfp4

#endif // NVFP4_LIB_COMPILER_TOOLCHAIN_H
