// Calls layers.mlir. Inputs are 6 and weights 1/64, so the hidden layer is 24.

#include "layers.h"

#include <assert.h>
#include <cuda.h>

enum { M = 5, K = 256 };

static void *filled(unsigned word, size_t bytes) {
  CUdeviceptr address = 0;
  assert(!cuMemAlloc(&address, bytes) && !cuMemsetD32(address, word, bytes / 4));
  return (void *)address;
}

int main(void) {
  CUcontext context;
  assert(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) &&
         !cuCtxSetCurrent(context));

  float result[M][K];
  void *x = filled(0x40C00000, sizeof(result)), *y = filled(0, sizeof(result));
  void *w = filled(0x22222222, K * K / 2), *s = filled(0x08080808, K * K / 16);
  nvfp4_launch launch = NVFP4_LAUNCH_INIT;
  assert(layers(&launch, x, M, w, s, y, M) == NVFP4_ERROR_WORKSPACE);

  launch.workspace_size = layers_workspace_size(M, M);
  launch.workspace = filled(~0u, launch.workspace_size);
  assert(layers(&launch, x, M, w, s, y, M) == NVFP4_SUCCESS);
  assert(!cuMemcpyDtoH(result, (CUdeviceptr)y, sizeof(result)));
  for (int m = 0; m < M; ++m)
    for (int n = 0; n < K; ++n)
      assert(result[m][n] == 96);
  return 0;
}
