//===- Runtime.h - Calling into lowered host code -----------------*- C -*-===//
//
// Lowered host code has no parameter for a stream or a status. It finds them in
// the `nvfp4_call` that surrounds it. Outside any, it uses the default stream,
// and a failure prints its message and aborts, as `cf.assert` does.
//
// Link with libnvfp4_runtime.a, which needs only the C library.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_C_RUNTIME_H
#define NVFP4_C_RUNTIME_H

#include "nvfp4-c/Launch.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Runs `body(arguments)` on this thread, with the stream and workspace of
/// `launch`. Returns the first failure, after which nothing more is launched.
int32_t nvfp4_call(nvfp4_launch *launch, void (*body)(const void *),
                   const void *arguments);

/// Runs `body(arguments)` without checking operands or launching anything, and
/// returns how many bytes of workspace it took.
size_t nvfp4_measure_workspace(void (*body)(const void *),
                               const void *arguments);

#ifdef __cplusplus
}
#endif

#endif // NVFP4_C_RUNTIME_H
