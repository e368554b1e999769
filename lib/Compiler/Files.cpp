//===- Files.cpp - Programs and results on disk ---------------------------===//

#include "nvfp4/Compiler/Files.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/raw_ostream.h"

#include <atomic>
#include <csignal>

using namespace mlir;
using namespace mlir::nvfp4;
using llvm::Error;
using llvm::Expected;
namespace fs = llvm::sys::fs;

Expected<std::unique_ptr<llvm::MemoryBuffer>> nvfp4::readFile(StringRef path) {
  // A mapped file would fault if someone shortened it meanwhile.
  auto buffer =
      path == "-" ? llvm::MemoryBuffer::getSTDIN()
                  : llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                                /*RequiresNullTerminator=*/true,
                                                /*IsVolatile=*/true);
  if (!buffer)
    return llvm::createStringError("cannot read '" + path +
                                   "': " + buffer.getError().message());
  return std::move(*buffer);
}

static std::error_code writeInPlace(StringRef path, StringRef contents) {
  std::error_code error;
  llvm::raw_fd_ostream file(path, error);
  if (error)
    return error;
  file << contents;
  file.flush();
  // Left on the stream, an error such as a full disk would abort.
  error = file.error();
  file.clear_error();
  return error;
}

static std::atomic<bool> removesOnSignals = false;

void ScratchFile::removeOnSignals() { removesOnSignals = true; }

ScratchFile::ScratchFile(StringRef path) : path(path) {
  if (removesOnSignals)
    llvm::sys::RemoveFileOnSignal(path);
}

ScratchFile::~ScratchFile() {
  if (path.empty())
    return;
  std::remove(path.c_str());
  if (removesOnSignals)
    llvm::sys::DontRemoveFileOnSignal(path);
}

/// Calls `action`, and lets no signal interrupt it.
template <typename Action>
static auto withoutSignals(Action action) {
  sigset_t all, old;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &old);
  llvm::scope_exit restore(
      [&] { pthread_sigmask(SIG_SETMASK, &old, nullptr); });
  return action();
}

Expected<ScratchFile> ScratchFile::create(StringRef extension,
                                          StringRef contents,
                                          std::optional<StringRef> directory) {
  SmallString<128> folder(directory.value_or(""));
  if (!directory) {
    llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, folder);
    fs::expand_tilde(std::string(folder), folder);
    // A relative path might pass for a flag on a command line.
    std::ignore = fs::make_absolute(folder);
  }
  auto mode = directory ? fs::all_read | fs::all_write
                        : fs::owner_read | fs::owner_write;
  auto file = withoutSignals([&]() -> Expected<ScratchFile> {
    // LLVM's own functions would replace any '%' in the directory's name too.
    SmallString<128> name, path(folder);
    fs::createUniquePath("nvfp4-%%%%%%%%%%%%%%%%." + extension, name,
                         /*MakeAbsolute=*/false);
    llvm::sys::path::append(path, name);
    auto opened =
        fs::openNativeFileForWrite(path, fs::CD_CreateNew, fs::OF_None, mode);
    if (!opened)
      return opened.takeError();
    std::ignore = fs::closeFile(*opened);
    return ScratchFile(path);
  });
  Error error = file
                    ? llvm::errorCodeToError(writeInPlace(file->path, contents))
                    : file.takeError();
  if (!error)
    return file;
  if (directory)
    return error;
  return llvm::createStringError("cannot write a temporary file in '" + folder +
                                 "': " + llvm::toString(std::move(error)) +
                                 "; set TMPDIR to another directory");
}

static Error cannotWrite(StringRef path, Error cause) {
  return llvm::createStringError("cannot write '" + path +
                                 "': " + llvm::toString(std::move(cause)));
}

/// Anything else, such as a pipe, is written in place.
static bool isReplaceable(StringRef path) {
  return path != "-" && (!fs::exists(path) || fs::is_regular_file(path));
}

Error nvfp4::writeFiles(ArrayRef<OutputFile> files) {
  std::vector<std::pair<ScratchFile, SmallString<128>>> replacements;
  for (const auto &[path, contents] : files) {
    if (!isReplaceable(path)) {
      if (std::error_code error = writeInPlace(path, contents))
        return cannotWrite(path, llvm::errorCodeToError(error));
      continue;
    }
    // Keep a symbolic link, and replace the file behind it.
    SmallString<128> real;
    if (fs::real_path(path, real))
      real = path;
    auto scratch = ScratchFile::create("partial", contents,
                                       llvm::sys::path::parent_path(real));
    if (!scratch)
      return cannotWrite(path, scratch.takeError());
    if (llvm::ErrorOr<fs::perms> permissions = fs::getPermissions(real))
      std::ignore = fs::setPermissions(scratch->getPath(), *permissions);
    replacements.emplace_back(std::move(*scratch), real);
  }
  return withoutSignals([&]() -> Error {
    for (const auto &[scratch, path] : replacements)
      if (std::error_code error = fs::rename(scratch.getPath(), path))
        return cannotWrite(path, llvm::errorCodeToError(error));
    return Error::success();
  });
}
