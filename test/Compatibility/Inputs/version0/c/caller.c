// Calls linear.mlir, with a workspace, a stride and a wrong size.

#include "linear.h"

#include <assert.h>
#include <cuda.h>
#include <string.h>

enum { M = 3, N = 16, STRIDE = 20 };

static void *filled(size_t bytes, unsigned char byte) {
  CUdeviceptr address = 0;
  assert(!cuMemAlloc(&address, bytes + 1) && !cuMemsetD8(address, byte, bytes));
  return (void *)address;
}

int main(void) {
  CUcontext context;
  assert(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) &&
         !cuCtxSetCurrent(context));

  // Each of the 64 terms is (1 * 2) * (3 * 0.5).
  float result[M][STRIDE];
  void *x = filled(M * 32, 0x22), *xScales = filled(512, 0x40);
  void *w = filled(N * 32, 0x55), *wScales = filled(512, 0x30);
  void *out = filled(sizeof(result), 0);
  nvfp4_launch launch = NVFP4_LAUNCH_INIT;
  launch.workspace_size = linear_workspace_size(M, 1, M);
  launch.workspace = filled(launch.workspace_size, 0xFF);
  assert(linear(&launch, x, M, xScales, 1, w, wScales, out, M, STRIDE) ==
         NVFP4_SUCCESS);
  assert(!cuMemcpyDtoH(result, (CUdeviceptr)out, sizeof(result)));
  for (int m = 0; m < M; ++m)
    for (int n = 0; n < STRIDE; ++n)
      assert(result[m][n] == (n < N ? 192 : 0));

  assert(linear(&launch, x, M, xScales, 2, w, wScales, out, M, STRIDE) ==
         NVFP4_ERROR_ARGUMENT);
  assert(strstr(launch.message, "lhs scales"));
  return 0;
}
