//===- Tool.cpp - What the command-line tools share -----------------------===//

#include "nvfp4/Compiler/Tool.h"
#include "nvfp4/Compiler/Compiler.h"
#include "nvfp4/Compiler/Files.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/PrettyStackTrace.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/WithColor.h"

#include <csignal>

using namespace mlir;
using namespace mlir::nvfp4;

/// Allocates nothing.
[[noreturn]] static void exitOutOfMemory(void *, const char *, bool) {
  llvm::errs() << "error: out of memory; use a smaller problem, or raise the "
                  "limit that `ulimit -v` shows\n";
  llvm::sys::RunInterruptHandlers();
  std::_Exit(EXIT_FAILURE);
}

InitTool::InitTool(int &argc, char **&argv) : InitLLVM(argc, argv) {
  llvm::setBugReportMsg("This is a bug in nvfp4. Please report it, with the "
                        "input and this output.\n");
  llvm::install_bad_alloc_error_handler(exitOutOfMemory);
  std::signal(SIGXFSZ, SIG_IGN);
  // If our parent ignores this, so do we, and lose the status of ptxas.
  std::signal(SIGCHLD, SIG_DFL);
  ScratchFile::removeOnSignals();
}

void nvfp4::addVersionPrinter() {
  llvm::cl::AddExtraVersionPrinter(
      [](raw_ostream &os) { os << "nvfp4 version " NVFP4_VERSION "\n"; });
}

ToolContext::ToolContext()
    : context(createCompilerContext()), handler(sources, context.get()) {}

OwningOpRef<ModuleOp> ToolContext::readProgram(StringRef path) {
  auto buffer = readFile(path);
  if (failed(report(buffer.takeError())))
    return nullptr;
  return parseProgram(std::move(*buffer), sources, context.get());
}

LogicalResult ToolContext::report(llvm::Error error) {
  if (!error)
    return success();
  llvm::outs().flush();
  llvm::WithColor::error() << llvm::toString(std::move(error)) << "\n";
  return failure();
}

std::string nvfp4::getLibraryPath(const char *argv0, StringRef name) {
  static int anchor;
  SmallString<128> path(llvm::sys::fs::getMainExecutable(argv0, &anchor));
  llvm::sys::path::append(path, "..", "..", "lib", name);
  llvm::sys::path::remove_dots(path, /*remove_dot_dot=*/true);
  return std::string(path);
}
