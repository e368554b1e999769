//===- Registration.cpp - nvfp4 in MLIR's C API ---------------------------===//

#include "nvfp4-c/Registration.h"
#include "nvfp4/Dialect/NVFP4/NVFP4.h"
#include "nvfp4/Pipelines/Pipelines.h"

#include "mlir/CAPI/Registration.h"

#include <mutex>

// NOLINTNEXTLINE(readability-identifier-naming): MLIR chooses these names.
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(NVFP4, nvfp4, mlir::nvfp4::NVFP4Dialect)

void nvfp4_register_dialects(MlirDialectRegistry registry) {
  mlir::nvfp4::registerDialects(*unwrap(registry));
}

void nvfp4_register_passes() {
  static std::once_flag once;
  std::call_once(once, mlir::nvfp4::registerPasses);
}
