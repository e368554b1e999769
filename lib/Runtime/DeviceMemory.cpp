//===- DeviceMemory.cpp - Whether kernels can address memory --------------===//

#include "DeviceMemory.h"
#include "Call.h"
#include "nvfp4/Runtime/Driver.h"

#include <cerrno>
#include <sys/uio.h>
#include <unistd.h>

using namespace nvfp4rt;

static bool knows(const Driver &driver, uint64_t address) {
  unsigned type;
  return driver.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                      address) != CUDA_ERROR_INVALID_VALUE;
}

/// Memory that a graph allocates exists only while the graph runs. Until then
/// the driver does not know its address, but neither can the host read it.
static bool mayBelongToGraph(uint64_t address) {
  char byte;
  iovec to{&byte, 1}, from{reinterpret_cast<void *>(address), 1};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) < 0 && errno == EFAULT;
}

bool nvfp4rt::isDeviceMemory(Span span) {
  // Programs pass the same buffers again and again, so hashes of those that
  // have passed spare most calls of the driver.
  constexpr int slotBits = 12;
  constexpr uint64_t mixer = 0x9E3779B97F4A7C15;
  static uint64_t passed[1 << slotBits];
  uint64_t hash = (span.begin * mixer + span.end) * mixer;
  uint64_t &slot = passed[hash >> (64 - slotBits)];
  if (__atomic_load_n(&slot, __ATOMIC_RELAXED) == hash)
    return true;

  const Driver *driver = Driver::open(currentLaunch().driver);
  unsigned long long context;
  if (!driver ||
      !driver->check(driver->cuCtxGetId(nullptr, &context), "launch a kernel"))
    return false;
  if (!knows(*driver, span.begin))
    return mayBelongToGraph(span.begin);
  if (!knows(*driver, span.end - 1))
    return false;
  __atomic_store_n(&slot, hash, __ATOMIC_RELAXED);
  return true;
}
