//===- Toolchain.cpp - Finds and runs other programs ----------------------===//

#include "Toolchain.h"
#include "nvfp4/Compiler/Files.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace mlir;
using namespace mlir::nvfp4;
namespace fs = llvm::sys::fs;

static bool isToolkit(StringRef root) {
  return !root.empty() && fs::can_execute(root + "/bin/ptxas") &&
         fs::exists(root + "/nvvm/libdevice/libdevice.10.bc");
}

static SmallVector<std::string> getLikelyToolkits() {
  auto variable = [](StringRef name) {
    return llvm::sys::Process::GetEnv(name).value_or("");
  };
  // Ours comes early, since CUDA_HOME often names one that is too old.
  SmallVector<std::string> roots{variable("CUDA_ROOT"), NVFP4_CUDA_ROOT,
                                 variable("CUDA_HOME"), variable("CUDA_PATH"),
                                 "/usr/local/cuda"};
  if (llvm::ErrorOr<std::string> ptxas = llvm::sys::findProgramByName("ptxas"))
    roots.emplace_back(
        llvm::sys::path::parent_path(llvm::sys::path::parent_path(*ptxas)));
  return roots;
}

FailureOr<std::string> nvfp4::findToolkit(StringRef requested, Location loc) {
  for (const std::string &root :
       requested.empty() ? getLikelyToolkits()
                         : SmallVector<std::string>{requested.str()})
    if (isToolkit(root))
      return root;
  return emitError(loc)
         << "cannot find bin/ptxas and nvvm/libdevice"
         << (requested.empty() ? "" : " in " + requested.str())
         << "; install CUDA 13, or NVIDIA's Python packages nvidia-cuda-nvcc "
            "and nvidia-nvvm, and set CUDA_ROOT to their directory";
}

ToolRun::ToolRun(Location loc) : loc(loc) {
  if (std::error_code error = fs::createUniqueDirectory("nvfp4", directory)) {
    problem = "cannot make a temporary directory: " + error.message();
    directory.clear();
  }
}

ToolRun::~ToolRun() {
  if (!directory.empty())
    llvm::consumeError(
        llvm::errorCodeToError(fs::remove_directories(directory)));
}

std::string ToolRun::addInput(StringRef name, StringRef contents) {
  std::string path = getPath(name);
  if (problem.empty())
    problem = llvm::toString(writeFile(path, contents));
  return path;
}

FailureOr<std::string> ToolRun::execute(const std::string &program,
                                        ArrayRef<std::string> arguments) {
  if (!problem.empty())
    return emitError(loc, problem);
  std::string output = getPath("output"), log = getPath("log"), message;
  SmallVector<StringRef> command{program, "-o", output};
  llvm::append_range(command, arguments);
  int status = llvm::sys::ExecuteAndWait(program, command, std::nullopt,
                                         {"", log, log}, 0, 0, &message);
  auto contents = llvm::MemoryBuffer::getFile(status == 0 ? output : log);
  if (status == 0 && contents)
    return (*contents)->getBuffer().str();
  return emitError(loc) << program << " failed: " << message
                        << (contents ? (*contents)->getBuffer().rtrim() : "");
}
