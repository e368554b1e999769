// Calls a compiled layer from C. Running it needs only the CUDA driver.
//
//   nvfp4-compile linear.mlir --emit=shared -o linear.so
//   cc main.c ./linear.so -I/usr/local/cuda/include -lcuda -o example

#include "linear.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

enum { M = 300, N = 512, K = 256, ROW_BLOCKS = (M + 127) / 128 };

// Bytes that hold two values of 1, and a scale of 1.
enum { ONES = 0x22, UNIT_SCALE = 0x38 };

static void check(CUresult result) {
  const char *name = "an unknown error";
  if (result == CUDA_SUCCESS)
    return;
  cuGetErrorName(result, &name);
  fprintf(stderr, "CUDA failed with %s\n", name);
  exit(1);
}

static char *allocate(size_t bytes, unsigned char fill, CUstream stream) {
  CUdeviceptr address = 0;
  if (bytes != 0) {
    check(cuMemAlloc(&address, bytes));
    check(cuMemsetD8Async(address, fill, bytes, stream));
  }
  return (char *)address;
}

int main(void) {
  CUdevice device;
  CUcontext context;
  CUstream stream;
  check(cuInit(0));
  check(cuDeviceGet(&device, 0));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
  check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));

  static float result[M * N];
  char *x = allocate(M * K / 2, ONES, stream);
  char *xScales = allocate(ROW_BLOCKS * 128 * K / 16, UNIT_SCALE, stream);
  char *w = allocate(N * K / 2, ONES, stream);
  char *wScales = allocate(N * K / 16, UNIT_SCALE, stream);
  char *out = allocate(sizeof(result), 0, stream);

  nvfp4_launch launch = NVFP4_LAUNCH_INIT;
  launch.stream = stream;
  launch.workspace_size = linear_workspace_size(M, ROW_BLOCKS, M);
  launch.workspace = allocate(launch.workspace_size, 0, stream);

  // Each pointer is followed by its operand's dynamic sizes.
  int status = linear(&launch, x, M, xScales, ROW_BLOCKS, w, wScales, out, M);
  if (status != NVFP4_SUCCESS) {
    fprintf(stderr, "%s\n", launch.message);
    return 1;
  }
  check(cuStreamSynchronize(stream));
  check(cuMemcpyDtoH(result, (CUdeviceptr)out, sizeof(result)));
  for (int i = 0; i < M * N; ++i) {
    if (result[i] != K) {
      fprintf(stderr, "output %d is %g\n", i, result[i]);
      return 1;
    }
  }
  printf("%d x %d outputs are %d\n", M, N, K);

  // A wrong size or a misaligned pointer is refused, and nothing is launched.
  status = linear(&launch, x, M, xScales, M / 128, w, wScales, out, M);
  printf("status %d: %s\n", status, launch.message);
  status = linear(&launch, x + 1, M, xScales, ROW_BLOCKS, w, wScales, out, M);
  printf("status %d: %s\n", status, launch.message);

  check(cuStreamDestroy(stream));
  check(cuDevicePrimaryCtxRelease(device));
  return 0;
}
