//===- Files.cpp - Programs and results on disk ---------------------------===//

#include "nvfp4/Compiler/Files.h"
#include "nvfp4/Compiler/Compiler.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::nvfp4;
namespace fs = llvm::sys::fs;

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

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
nvfp4::readFile(StringRef path) {
  auto buffer = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!buffer)
    return llvm::createStringError("cannot read '" + path +
                                   "': " + buffer.getError().message());
  return std::move(*buffer);
}

static std::error_code writeAll(llvm::raw_fd_ostream &file,
                                StringRef contents) {
  file << contents;
  file.flush();
  // Left on the stream, an error such as a full disk would abort.
  std::error_code error = file.error();
  file.clear_error();
  return error;
}

static llvm::Error replaceFile(StringRef path, StringRef contents) {
  auto temporary = fs::TempFile::create(path + ".%%%%%%%%.partial");
  if (!temporary)
    return temporary.takeError();
  llvm::raw_fd_ostream file(temporary->FD, /*shouldClose=*/false);
  if (std::error_code error = writeAll(file, contents))
    return llvm::joinErrors(llvm::errorCodeToError(error),
                            temporary->discard());
  return temporary->keep(path);
}

/// For what cannot be replaced, such as a pipe.
static llvm::Error writeInPlace(StringRef path, StringRef contents) {
  std::error_code error;
  llvm::raw_fd_ostream file(path, error);
  return llvm::errorCodeToError(error ? error : writeAll(file, contents));
}

llvm::Error nvfp4::writeFile(StringRef path, StringRef contents) {
  bool inPlace =
      path == "-" || (fs::exists(path) && !fs::is_regular_file(path));
  // Keep a symbolic link, and replace the file behind it.
  SmallString<128> real;
  if (fs::real_path(path, real))
    real = path;
  if (llvm::Error error =
          inPlace ? writeInPlace(path, contents) : replaceFile(real, contents))
    return llvm::createStringError("cannot write '" + path +
                                   "': " + llvm::toString(std::move(error)));
  return llvm::Error::success();
}

std::string nvfp4::getLibraryPath(const char *argv0, StringRef name) {
  static int anchor;
  SmallString<128> path(fs::getMainExecutable(argv0, &anchor));
  llvm::sys::path::append(path, "..", "..", "lib", name);
  llvm::sys::path::remove_dots(path, /*remove_dot_dot=*/true);
  return std::string(path);
}
