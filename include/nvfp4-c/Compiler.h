//===- Compiler.h - Compiling programs from C ---------------------*- C -*-===//
//
// Link with libnvfp4.so. Any thread may call these functions.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_C_COMPILER_H
#define NVFP4_C_COMPILER_H

#include "nvfp4-c/Launch.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A compiled program, loaded into this process.
struct nvfp4_program;
/// One of its public functions. It lives as long as the program.
struct nvfp4_function;

/// Compiles `length` bytes of MLIR text or bytecode for `target`, such as
/// "sm_100a", or if that is null, for the default target. Returns null on
/// failure. `report`, unless null, gets the text of any diagnostics, and
/// `data`.
struct nvfp4_program *
nvfp4_compile(const char *source, size_t length, const char *target,
              void (*report)(const char *text, void *data), void *data);

/// Frees a program, none of whose kernels may still be running. Takes null.
void nvfp4_program_destroy(struct nvfp4_program *program);

/// Returns null if there is no such function.
const struct nvfp4_function *
nvfp4_program_find(const struct nvfp4_program *program, const char *name);

/// Launches a function, and returns an `nvfp4_status`. `arguments` holds
/// `count` words, one for each parameter after the launch in the header that
/// `nvfp4-compile --emit=shared` would write.
int32_t nvfp4_function_call(const struct nvfp4_function *function,
                            nvfp4_launch *launch, const int64_t *arguments,
                            size_t count);

/// The bytes of workspace that such a call needs, or 0 if `count` is wrong.
size_t nvfp4_function_workspace_size(const struct nvfp4_function *function,
                                     const int64_t *arguments, size_t count);

#ifdef __cplusplus
}
#endif

#endif // NVFP4_C_COMPILER_H
