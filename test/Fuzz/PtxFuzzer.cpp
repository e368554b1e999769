//===- PtxFuzzer.cpp - Loads PTX into the simulator, and runs it ----------===//

#include <cstdint>
#include <cstdlib>
#include <cuda.h>
#include <string>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

/// Only a file tells the driver where a fat binary really ends.
static CUresult load(CUmodule &module, const uint8_t *data, size_t size) {
  static int file = memfd_create("image", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) != ssize_t(size))
    std::abort();
  return cuModuleLoad(&module, ("/dev/fd/" + std::to_string(file)).c_str());
}

/// Every word of the parameters points to one buffer.
static void launch(CUfunction kernel, unsigned variant) {
  constexpr unsigned sharedBytes = 64 << 10;
  CUdeviceptr buffer;
  cuMemAlloc(&buffer, 64 << 10);
  std::vector<CUdeviceptr> words(1 << 16, buffer);
  std::vector<void *> parameters;
  for (size_t offset, size; cuFuncGetParamInfo(kernel, parameters.size(),
                                               &offset, &size) == CUDA_SUCCESS;)
    parameters.push_back(words.data());
  cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     sharedBytes);

  unsigned ctas = variant % 2 + 1, threads = 32 << variant / 2 % 3;
  CUlaunchAttribute cluster = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  cluster.value.clusterDim = {ctas, 1, 1};
  CUlaunchConfig config = {ctas, 1,           1,       threads,  1,
                           1,    sharedBytes, nullptr, &cluster, 1};
  cuLaunchKernelEx(&config, kernel, parameters.data(), nullptr);
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  setenv("NVFP4_SIM_STEPS", "5000", /*overwrite=*/false);
  setenv("NVFP4_SIM_HAZARDS", "warn", /*overwrite=*/false);
  CUcontext context;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
      cuCtxSetCurrent(context))
    std::abort();
  CUmodule module;
  CUfunction kernel = nullptr;
  if (load(module, data, size) == CUDA_SUCCESS &&
      cuModuleEnumerateFunctions(&kernel, 1, module) == CUDA_SUCCESS && kernel)
    launch(kernel, size);
  // This frees everything.
  cuDevicePrimaryCtxRelease(0);
  return 0;
}
