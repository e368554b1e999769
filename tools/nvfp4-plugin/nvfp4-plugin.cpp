//===- nvfp4-plugin.cpp - What stock mlir-opt loads -----------------------===//

#include "nvfp4/Pipelines/Pipelines.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

using namespace mlir;

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {
      MLIR_PLUGIN_API_VERSION, "nvfp4", NVFP4_VERSION,
      [](DialectRegistry *registry) { nvfp4::registerDialects(*registry); }};
}

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "nvfp4", NVFP4_VERSION,
          nvfp4::registerPasses};
}
