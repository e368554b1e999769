// Calls `square` well, then badly within an nvfp4_call, then badly outside one.

#include "../../Support/device_memory.h"
#include "nvfp4-c/Runtime.h"

#include <stdio.h>

int32_t square(CUdeviceptr a, CUdeviceptr scales, CUdeviceptr c,
               CUstream stream, CUdeviceptr workspace);

static void misaligned(const void *buffers) {
  const CUdeviceptr *at = buffers;
  square(at[0] + 1, at[1], at[2], NULL, at[3]);
}

int main(void) {
  enterContext();
  CUdeviceptr buffers[] = {filled(0x22), filled(0x38), filled(0), 0};
  assert(!cuMemAlloc(&buffers[3], 4096));
  CUstream stream;
  assert(!cuStreamCreate(&stream, CU_STREAM_DEFAULT));
  int rows = square(buffers[0], buffers[1], buffers[2], stream, buffers[3]);
  float result[8 * 8];
  assert(!cuStreamSynchronize(stream) &&
         !cuMemcpyDtoH(result, buffers[2], sizeof(result)));
  fprintf(stderr, "returned %d, computed %g\n", rows, result[63]);

  nvfp4_launch launch = NVFP4_LAUNCH_INIT;
  int status = nvfp4_call(&launch, misaligned, buffers);
  fprintf(stderr, "in a call: %d %s\n", status, launch.message);
  misaligned(buffers);
  return 0;
}
