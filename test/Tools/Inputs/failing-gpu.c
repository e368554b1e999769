// Makes the mock GPU fail. With FAIL_CALL=N, the Nth call that acquires or does
// something returns FAIL_STATUS. At exit, prints what was never released.

#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static int calls, buffers, modules, contexts, streams, events, untracked;

__attribute__((destructor)) static void report(void) {
  fprintf(stderr,
          "%d calls; left %d buffers, %d modules, %d contexts, %d streams, %d "
          "events\n",
          calls, buffers, modules, contexts, streams, events);
}

#define QUOTE(name) #name
#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, QUOTE(name)))

#define FALLIBLE(count, name, parameters, ...)                                 \
  CUresult name parameters {                                                   \
    if (++calls == atoi(getenv("FAIL_CALL")))                                  \
      return atoi(getenv("FAIL_STATUS"));                                      \
    CUresult status = NEXT(name)(__VA_ARGS__);                                 \
    count += status == CUDA_SUCCESS;                                           \
    return status;                                                             \
  }
#define RELEASE(count, name, Handle)                                           \
  CUresult name(Handle handle) {                                               \
    --count;                                                                   \
    return NEXT(name)(handle);                                                 \
  }

// clang-format off
FALLIBLE(untracked, cuInit, (unsigned flags), flags)
FALLIBLE(contexts, cuDevicePrimaryCtxRetain, (CUcontext *c, CUdevice d), c, d)
FALLIBLE(untracked, cuCtxSetCurrent, (CUcontext c), c)
FALLIBLE(buffers, cuMemAlloc, (CUdeviceptr *p, size_t n), p, n)
FALLIBLE(untracked, cuMemcpyHtoD, (CUdeviceptr p, const void *q, size_t n), p, q, n)
FALLIBLE(untracked, cuMemcpyDtoH, (void *p, CUdeviceptr q, size_t n), p, q, n)
FALLIBLE(modules, cuModuleLoadDataEx,
         (CUmodule *m, const void *p, unsigned n, CUjit_option *k, void **v), m, p, n, k, v)
FALLIBLE(untracked, cuModuleGetFunction, (CUfunction *f, CUmodule m, const char *s), f, m, s)
FALLIBLE(untracked, cuFuncSetAttribute, (CUfunction f, CUfunction_attribute a, int n), f, a, n)
FALLIBLE(untracked, cuLaunchKernelEx,
         (const CUlaunchConfig *c, CUfunction f, void **p, void **x), c, f, p, x)
FALLIBLE(untracked, cuStreamSynchronize, (CUstream s), s)
FALLIBLE(streams, cuStreamCreate, (CUstream *s, unsigned flags), s, flags)
FALLIBLE(events, cuEventCreate, (CUevent *e, unsigned flags), e, flags)
// clang-format on
RELEASE(contexts, cuDevicePrimaryCtxRelease, CUdevice)
RELEASE(buffers, cuMemFree, CUdeviceptr)
RELEASE(modules, cuModuleUnload, CUmodule)
RELEASE(streams, cuStreamDestroy, CUstream)
RELEASE(events, cuEventDestroy, CUevent)
