// Stands in front of the simulator. It counts the kernels that are prepared. It
// sets a bit in every tensor map, as Blackwell's drivers do in some, and counts
// the maps that still have it when they are launched.

#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>

int prepared, flagged;
static int maps;
static const cuuint64_t faultyBit = 1 << 21, mark = 0x5EED5EED5EED5EED;

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module,
                             const char *name) {
  ++prepared;
  __typeof__(&cuModuleGetFunction) next = dlsym(RTLD_NEXT, __func__);
  return next(function, module, name);
}

CUresult cuTensorMapEncodeTiled(
    CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
    const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
    const cuuint32_t *steps, CUtensorMapInterleave interleave,
    CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
    CUtensorMapFloatOOBfill fill) {
  map->opaque[0] = mark;
  map->opaque[1] = faultyBit;
  ++maps;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function,
                          void **parameters, void **extra) {
  for (const cuuint64_t *word = parameters[0]; maps > 0; ++word)
    if (*word == mark) {
      --maps;
      flagged += word[1] == faultyBit;
    }
  return CUDA_SUCCESS;
}
