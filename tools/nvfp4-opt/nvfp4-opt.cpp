//===- nvfp4-opt.cpp - Runs passes on nvfp4 programs ----------------------===//

#include "nvfp4/Pipelines/Pipelines.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  mlir::registerAllPasses();
  mlir::nvfp4::registerDialects(registry);
  mlir::nvfp4::registerPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "NVFP4 optimizer\n", registry));
}
