//===- Registration.h - nvfp4 in MLIR's C API ---------------------*- C -*-===//
//
// Link with libnvfp4.so, and with the same libMLIR.so that it uses.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_C_REGISTRATION_H
#define NVFP4_C_REGISTRATION_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(NVFP4, nvfp4);

/// Adds our dialects and their interfaces, and the upstream dialects that our
/// passes read or write.
void nvfp4_register_dialects(MlirDialectRegistry registry);

/// Registers our passes and pipelines for use by name. Later calls do nothing.
void nvfp4_register_passes(void);

#ifdef __cplusplus
}
#endif

#endif // NVFP4_C_REGISTRATION_H
