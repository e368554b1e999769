// Calls experts.mlir, in which expert e has weights of e + 1.

#include "experts.h"

#include <assert.h>
#include <cuda.h>
#include <string.h>

enum { M = 5, N = 16, E = 2 };

static void *copied(const void *data, size_t bytes) {
  CUdeviceptr address = 0;
  assert(!cuMemAlloc(&address, bytes) && !cuMemcpyHtoD(address, data, bytes));
  return (void *)address;
}

int main(void) {
  CUcontext context;
  assert(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) &&
         !cuCtxSetCurrent(context));

  unsigned char values[E][N * 32], ones[E][512];
  memset(values[0], 0x22, sizeof(values[0]));
  memset(values[1], 0x44, sizeof(values[1]));
  memset(ones, 0x38, sizeof(ones));
  float divisor = 4, result[M][N] = {{0}}, expected[M] = {16, 32, 32, 32, 0};
  int32_t rows[E + 1] = {0, 1, 4};

  void *w = copied(values, sizeof(values)), *s = copied(ones, sizeof(ones));
  void *g = copied(&divisor, sizeof(divisor));
  void *offsets = copied(rows, sizeof(rows));
  void *out = copied(result, sizeof(result));
  nvfp4_launch launch = NVFP4_LAUNCH_INIT;
  launch.workspace_size = experts_workspace_size(M, 1, E, E, E + 1, M);
  CUdeviceptr workspace = 0;
  assert(!cuMemAlloc(&workspace, launch.workspace_size + 1));
  launch.workspace = (void *)workspace;
  assert(experts(&launch, w, M, s, 1, w, E, s, E, g, offsets, E + 1, out, M) ==
         NVFP4_SUCCESS);
  assert(!cuMemcpyDtoH(result, (CUdeviceptr)out, sizeof(result)));
  for (int m = 0; m < M; ++m)
    for (int n = 0; n < N; ++n)
      assert(result[m][n] == expected[m]);

  assert(experts(&launch, w, M, s, 1, w, E, s, E, g, offsets, E, out, M) ==
         NVFP4_ERROR_ARGUMENT);
  assert(strstr(launch.message, "offsets"));
  return 0;
}
