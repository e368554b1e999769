//===- nvfp4-lsp-server.cpp - A language server for editors ---------------===//

#include "nvfp4/Pipelines/Pipelines.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Support/LLVM.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "llvm/Support/thread.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  mlir::nvfp4::registerDialects(registry);
  // The server hands documents straight to MLIR's recursive parser, so their
  // nesting has no limit but the stack. Only the part that is used costs
  // memory.
  constexpr std::optional<unsigned> stackBytes = 1 << 30;
  bool hasFailed = false;
  llvm::thread(stackBytes, [&] {
    hasFailed = mlir::failed(mlir::MlirLspServerMain(argc, argv, registry));
  }).join();
  return hasFailed;
}
