/* Written by nvfp4-compile. */

#ifndef NVFP4_C_LAUNCH_H
#define NVFP4_C_LAUNCH_H

#include <stddef.h>
#include <stdint.h>

/// What a call returns. More failures may be added.
enum nvfp4_status {
  NVFP4_SUCCESS = 0,
  /// A size, stride or pointer, or the `nvfp4_launch` itself, is not valid.
  NVFP4_ERROR_ARGUMENT = 1,
  /// The workspace is missing, misaligned or too small.
  NVFP4_ERROR_WORKSPACE = 2,
  /// The CUDA driver is missing or too old, or one of its calls failed.
  NVFP4_ERROR_DRIVER = 3,
  /// The code was compiled for another GPU.
  NVFP4_ERROR_TARGET = 4,
  /// The code was compiled for a newer runtime.
  NVFP4_ERROR_VERSION = 5
};

/// The alignment of a workspace, in bytes. `cuMemAlloc` gives it.
#define NVFP4_WORKSPACE_ALIGNMENT 256

/// How to run a call. Start from `NVFP4_LAUNCH_INIT`. A launch can serve any
/// number of calls, but only one at a time.
struct nvfp4_launch {
  /// `sizeof(struct nvfp4_launch)`, so that fields can be added.
  size_t size;
  /// A `CUstream` or `cudaStream_t` of the calling thread's current context.
  void *stream;
  /// Device memory for the call's own use until its kernels finish. It may
  /// hold anything on entry, and may be null if the call needs none.
  void *workspace;
  size_t workspace_size;
  /// The driver library to open. Null means the one that the environment
  /// variable NVFP4_DRIVER names, or else libcuda.so.1.
  const char *driver;
  /// After a failure, says what was wrong.
  char message[512];
};

#ifndef __cplusplus
typedef struct nvfp4_launch nvfp4_launch;
#endif

/// The default stream, no workspace, and the default driver.
#define NVFP4_LAUNCH_INIT {sizeof(nvfp4_launch), NULL, NULL, 0, NULL, {0}}

#endif // NVFP4_C_LAUNCH_H

#ifdef __cplusplus
extern "C" {
#endif

/* Launches on device memory, and returns an nvfp4_status.
 *   ins0: f32 [m0, 256]
 *   rhs1: i8 [256, 128]
 *   rhs1_scales: f8E4M3FN [2, 4, 32, 4, 4]
 *   out2: f32 [m2, 256]
 */
int32_t layers(
    nvfp4_launch *launch,
    const void *ins0, int64_t ins0_size0,
    const void *rhs1,
    const void *rhs1_scales,
    void *out2, int64_t out2_size0);

/* The bytes of workspace that it needs for these sizes. */
size_t layers_workspace_size(
    int64_t ins0_size0,
    int64_t out2_size0);

#ifdef __cplusplus
}
#endif
