//===- swiglu-compiler.cpp - From linalg to LLVM IR -----------------------===//
//
// Reads functions on tensors, and prints a module that holds their GPU kernels
// and a C function to launch each.
//
//===----------------------------------------------------------------------===//

#include "nvfp4/Linalg/Passes.h"
#include "nvfp4/Pipelines/Pipelines.h"

#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/InitAllDialects.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

static void buildPipeline(PassManager &pm) {
  // Callers hold packed weights, and scales that came from a quantizer.
  pm.addPass(nvfp4::createPackArgumentsPass());
  nvfp4::RaiseToNVFP4PassOptions raising;
  raising.assumeNonNegativeScales = true;
  pm.addPass(nvfp4::createRaiseToNVFP4Pass(raising));
  pm.addPass(nvfp4::createFusePass());

  nvfp4::buildLowerToNVVMPipeline(pm, {});
  GpuModuleToBinaryPassOptions toPTX;
  toPTX.compilationTarget = "isa";
  pm.addPass(createGpuModuleToBinaryPass(toPTX));
  nvfp4::buildEmbedKernelsPipeline(pm);
}

int main(int argc, char **argv) {
  if (argc != 2) {
    llvm::errs() << "usage: swiglu-compiler FILE.mlir\n";
    return 1;
  }
  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllToLLVMIRTranslations(registry);
  nvfp4::registerDialects(registry);
  MLIRContext context(registry);
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler diagnostics(sources, &context);

  auto module = parseSourceFile<ModuleOp>(argv[1], sources, &context);
  PassManager pm(&context);
  buildPipeline(pm);
  if (!module || failed(pm.run(*module)))
    return 1;

  llvm::LLVMContext llvmContext;
  std::unique_ptr<llvm::Module> ir =
      translateModuleToLLVMIR(*module, llvmContext);
  if (!ir)
    return 1;
  llvm::outs() << *ir;
  return 0;
}
