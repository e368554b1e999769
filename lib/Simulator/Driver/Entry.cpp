//===- Entry.cpp - Versions, error names and entry points -----------------===//

#include "Driver/Api.h"

#include <algorithm>
#include <dlfcn.h>
#include <string>

namespace {
struct Status {
  CUresult code;
  const char *name;
  const char *text;
};
} // namespace

#define STATUS(NAME, TEXT) {CUDA_ERROR_##NAME, "CUDA_ERROR_" #NAME, TEXT}
static constexpr Status statuses[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    STATUS(INVALID_VALUE, "invalid argument"),
    STATUS(OUT_OF_MEMORY, "out of memory"),
    STATUS(NOT_INITIALIZED, "initialization error"),
    STATUS(DEINITIALIZED, "driver shutting down"),
    STATUS(NO_DEVICE, "no CUDA-capable device is detected"),
    STATUS(INVALID_DEVICE, "invalid device ordinal"),
    STATUS(INVALID_IMAGE, "device kernel image is invalid"),
    STATUS(INVALID_CONTEXT, "invalid device context"),
    STATUS(NO_BINARY_FOR_GPU,
           "no kernel image is available for execution on the device"),
    STATUS(UNSUPPORTED_LIMIT, "limit is not supported on this architecture"),
    STATUS(INVALID_PTX, "a PTX JIT compilation failed"),
    STATUS(UNSUPPORTED_PTX_VERSION,
           "the provided PTX was compiled with an unsupported toolchain."),
    STATUS(FILE_NOT_FOUND, "file not found"),
    STATUS(INVALID_HANDLE, "invalid resource handle"),
    STATUS(NOT_FOUND, "named symbol not found"),
    STATUS(NOT_READY, "device not ready"),
    STATUS(ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    STATUS(LAUNCH_OUT_OF_RESOURCES, "too many resources requested for launch"),
    STATUS(CONTEXT_IS_DESTROYED, "context is destroyed"),
    STATUS(HOST_MEMORY_ALREADY_REGISTERED,
           "part or all of the requested memory range is already mapped"),
    STATUS(HOST_MEMORY_NOT_REGISTERED,
           "pointer does not correspond to a registered memory region"),
    STATUS(ILLEGAL_INSTRUCTION, "an illegal instruction was encountered"),
    STATUS(MISALIGNED_ADDRESS, "misaligned address"),
    STATUS(LAUNCH_FAILED, "unspecified launch failure"),
    STATUS(COOPERATIVE_LAUNCH_TOO_LARGE,
           "too many blocks in cooperative launch"),
    STATUS(NOT_SUPPORTED, "operation not supported"),
    STATUS(INVALID_CLUSTER_SIZE, "a kernel launch error has occurred due to "
                                 "cluster misconfiguration"),
    STATUS(UNKNOWN, "unknown error")};
#undef STATUS

static CUresult describe(CUresult code, const char *Status::*field,
                         const char **out) {
  if (!out)
    return CUDA_ERROR_INVALID_VALUE;
  const Status *status = std::ranges::find(statuses, code, &Status::code);
  *out = status == std::end(statuses) ? nullptr : status->*field;
  return *out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult code, const char **name) {
  return describe(code, &Status::name, name);
}

CUresult cuGetErrorString(CUresult code, const char **text) {
  return describe(code, &Status::text, text);
}

CUresult cuDriverGetVersion(int *version) {
  if (!version)
    return CUDA_ERROR_INVALID_VALUE;
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

/// The newest form of `symbol` that a program for CUDA `version` can know.
static void *findEntryPoint(const std::string &symbol, int version) {
  Dl_info self;
  if (!symbol.starts_with("cu") || !dladdr(statuses, &self))
    return nullptr;
  void *library = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (!library)
    return nullptr;
  void *function = nullptr;
  for (auto [suffix, since] :
       {std::pair{"_v4", 12050}, {"_v3", 11040}, {"_v2", 3020}, {"", 0}})
    if (!function && version >= since)
      function = dlsym(library, (symbol + suffix).c_str());
  dlclose(library);
  return function;
}

CUresult cuGetProcAddress(const char *symbol, void **function, int version,
                          cuuint64_t, CUdriverProcAddressQueryResult *result) {
  if (!symbol || !function || version > CUDA_VERSION)
    return CUDA_ERROR_INVALID_VALUE;
  *function = findEntryPoint(symbol, version);
  if (result)
    *result = *function ? CU_GET_PROC_ADDRESS_SUCCESS
                        : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}
