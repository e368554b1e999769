//===- Object.cpp - Object files and shared libraries ---------------------===//

#include "nvfp4/Compiler/Object.h"
#include "Header.h"
#include "HostCode.h"
#include "Toolchain.h"

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;
using namespace mlir::nvfp4;

FailureOr<std::string> nvfp4::emitObject(ModuleOp module) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::TargetMachine> machine =
      createHostMachine(module.getLoc());
  std::unique_ptr<llvm::Module> code = translateHostCode(module, context);
  if (!machine || !code)
    return failure();
  code->setTargetTriple(machine->getTargetTriple());
  code->setDataLayout(machine->createDataLayout());

  SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr,
                                   llvm::CodeGenFileType::ObjectFile))
    return emitError(module.getLoc(), "LLVM cannot write an object file");
  passes.run(*code);
  return std::string(object);
}

FailureOr<std::string> nvfp4::emitSharedLibrary(ModuleOp module,
                                                StringRef runtimePath) {
  FailureOr<std::vector<Signature>> signatures = getCSignatures(module);
  if (failed(signatures))
    return failure();
  std::string exports = "{\nglobal:\n";
  for (const Signature &signature : *signatures)
    exports +=
        signature.name + ";\n" + signature.getWorkspaceSizeName() + ";\n";
  exports += "local: *;\n};\n";

  std::string name = getPathVariable("CC", "cc");
  llvm::ErrorOr<std::string> linker = llvm::sys::findProgramByName(name);
  if (!linker)
    return emitError(module.getLoc())
           << "cannot find '" << name << "' to link with; install a C "
           << "compiler, or name one in CC";
  if (!llvm::sys::fs::exists(runtimePath))
    return emitError(module.getLoc()) << "cannot find " << runtimePath;

  FailureOr<std::string> object = emitObject(module);
  if (failed(object))
    return failure();
  ToolRun run(module.getLoc());
  return run.execute(*linker,
                     {"-shared", run.addInput("o", *object), runtimePath.str(),
                      "-ldl", "-pthread", "-Xlinker",
                      "--version-script=" + run.addInput("map", exports)});
}
