//===- Copies.cpp - Copying and filling memory ----------------------------===//

#include "Driver/State.h"

#include <algorithm>
#include <bit>
#include <cstring>

using namespace nvfp4::sim::driver;

namespace {
/// One side of a copy: rows that start `pitch` bytes apart.
struct Side {
  CUmemorytype type;
  uint64_t address;
  size_t pitch = 0;

  /// The first byte. Device memory must hold all the rows in one allocation.
  std::byte *checked(State &state, size_t width, size_t height) const {
    const auto *allocation = state.memory.find(address);
    require(address && type != CU_MEMORYTYPE_ARRAY &&
            (allocation || type != CU_MEMORYTYPE_DEVICE));
    require(height == 1 || pitch >= width);
    if (allocation)
      require(__uint128_t(pitch) * (height - 1) + width <=
              allocation->address + allocation->size - address);
    return std::bit_cast<std::byte *>(address);
  }
};
} // namespace

static Side host(const void *pointer) {
  return {CU_MEMORYTYPE_HOST, std::bit_cast<uint64_t>(pointer)};
}
static Side device(CUdeviceptr pointer, size_t pitch = 0) {
  return {CU_MEMORYTYPE_DEVICE, pointer, pitch};
}

static CUresult copy(Side to, Side from, size_t width, size_t height,
                     CUstream stream) {
  return enter([&](State &state) {
    state.synchronize(stream);
    if (width == 0 || height == 0)
      return;
    std::byte *target = to.checked(state, width, height);
    const std::byte *source = from.checked(state, width, height);
    for (size_t row = 0; row < height; ++row)
      std::memmove(target + row * to.pitch, source + row * from.pitch, width);
  });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size,
                       CUstream stream) {
  return copy({CU_MEMORYTYPE_UNIFIED, to}, {CU_MEMORYTYPE_UNIFIED, from}, size,
              1, stream);
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size,
                           CUstream stream) {
  return copy(device(to), host(from), size, 1, stream);
}
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size,
                           CUstream stream) {
  return copy(host(to), device(from), size, 1, stream);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size,
                           CUstream stream) {
  return copy(device(to), device(from), size, 1, stream);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *c, CUstream stream) {
  if (!c)
    return CUDA_ERROR_INVALID_VALUE;
  auto side = [](CUmemorytype type, const void *onHost, CUdeviceptr onDevice,
                 size_t x, size_t y, size_t pitch) {
    uint64_t base =
        type == CU_MEMORYTYPE_HOST ? host(onHost).address : onDevice;
    return Side{type, base ? base + y * pitch + x : 0, pitch};
  };
  return copy(side(c->dstMemoryType, c->dstHost, c->dstDevice, c->dstXInBytes,
                   c->dstY, c->dstPitch),
              side(c->srcMemoryType, c->srcHost, c->srcDevice, c->srcXInBytes,
                   c->srcY, c->srcPitch),
              c->WidthInBytes, c->Height, stream);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return cuMemcpyAsync(to, from, size, nullptr);
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
  return cuMemcpyHtoDAsync(to, from, size, nullptr);
}
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
  return cuMemcpyDtoHAsync(to, from, size, nullptr);
}
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return cuMemcpyDtoDAsync(to, from, size, nullptr);
}
CUresult cuMemcpy2D(const CUDA_MEMCPY2D *c) {
  return cuMemcpy2DAsync(c, nullptr);
}
CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D *c) { return cuMemcpy2D(c); }

template <typename T>
static CUresult fill(Side to, T value, size_t width, size_t height,
                     CUstream stream) {
  return enter([&](State &state) {
    state.synchronize(stream);
    if (width == 0 || height == 0)
      return;
    require((to.address | to.pitch) % sizeof(T) == 0 &&
            width <= SIZE_MAX / sizeof(T));
    std::byte *target = to.checked(state, width * sizeof(T), height);
    for (size_t row = 0; row < height; ++row)
      std::fill_n(reinterpret_cast<T *>(target + row * to.pitch), width, value);
  });
}

#define DEFINE_MEMSETS(BITS)                                                   \
  CUresult cuMemsetD##BITS(CUdeviceptr to, uint##BITS##_t value,               \
                           size_t count) {                                     \
    return fill(device(to), value, count, 1, nullptr);                         \
  }                                                                            \
  CUresult cuMemsetD##BITS##Async(CUdeviceptr to, uint##BITS##_t value,        \
                                  size_t count, CUstream stream) {             \
    return fill(device(to), value, count, 1, stream);                          \
  }                                                                            \
  CUresult cuMemsetD2D##BITS(CUdeviceptr to, size_t pitch,                     \
                             uint##BITS##_t value, size_t width,               \
                             size_t height) {                                  \
    return fill(device(to, pitch), value, width, height, nullptr);             \
  }                                                                            \
  CUresult cuMemsetD2D##BITS##Async(CUdeviceptr to, size_t pitch,              \
                                    uint##BITS##_t value, size_t width,        \
                                    size_t height, CUstream stream) {          \
    return fill(device(to, pitch), value, width, height, stream);              \
  }
DEFINE_MEMSETS(8)
DEFINE_MEMSETS(16)
DEFINE_MEMSETS(32)
