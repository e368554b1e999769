// Threads race to open the driver, load the kernels and launch them, in a
// shared context and in their own. `make test-tsan` gives this its teeth.

#include "matmul.h"
#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { numThreads = 8 };
static pthread_barrier_t start;
static const char *driver;

/// Returns null, or what went wrong.
static void *work(void *hasOwnContext) {
  CUcontext context;
  CUdeviceptr zeros, out;
  if (cuInit(0) ||
      (hasOwnContext ? cuCtxCreate(&context, NULL, 0, 0)
                     : cuDevicePrimaryCtxRetain(&context, 0)) ||
      cuCtxSetCurrent(context) || cuMemAlloc(&zeros, 512) ||
      cuMemsetD8(zeros, 0, 512) || cuMemAlloc(&out, 128))
    return "the driver failed";
  void *in = (void *)zeros;
  nvfp4_launch launch = NVFP4_LAUNCH_INIT;
  launch.driver = driver;
  pthread_barrier_wait(&start);
  for (int round = 0; round < 4; ++round) {
    if (matmul(&launch, in, in, in, in, NULL) != NVFP4_ERROR_ARGUMENT)
      return "a null output was accepted";
    if (matmul(&launch, in, in, in, in, (void *)out) != NVFP4_SUCCESS)
      return strdup(launch.message);
  }
  char result[128], expected[128] = {0};
  if (cuMemcpyDtoH(result, out, 128) || memcmp(result, expected, 128) != 0)
    return "the product of zeros is not zero";
  return NULL;
}

int main(int argc, char **argv) {
  driver = argv[1];
  pthread_t threads[numThreads];
  pthread_barrier_init(&start, NULL, numThreads);
  for (int i = 0; i < numThreads; ++i)
    pthread_create(&threads[i], NULL, work, i % 2 ? &start : NULL);
  for (int i = 0; i < numThreads; ++i) {
    void *problem;
    pthread_join(threads[i], &problem);
    if (problem)
      return puts(problem), 1;
  }
  return 0;
}
