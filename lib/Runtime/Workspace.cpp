//===- Workspace.cpp - Temporary buffers ----------------------------------===//

#include "Call.h"
#include "DeviceMemory.h"

#include <algorithm>

using namespace nvfp4rt;

// Sizes saturate, so that an absurd one is refused as too large.

static uint64_t add(uint64_t a, uint64_t b) {
  return __builtin_add_overflow(a, b, &a) ? UINT64_MAX : a;
}

static uint64_t multiply(uint64_t a, uint64_t b) {
  return __builtin_mul_overflow(a, b, &a) ? UINT64_MAX : a;
}

static uint64_t getAlignedBytes(const int64_t *shape, int64_t rank) {
  uint64_t bytes = shape[0];
  for (int64_t dim = 1; dim <= rank; ++dim)
    bytes = multiply(bytes, shape[dim]);
  return add(bytes, -bytes % NVFP4_WORKSPACE_ALIGNMENT);
}

static bool holds(const abi::Workspace &workspace, uint64_t needed) {
  uint64_t size = workspace.begin ? workspace.size : 0;
  if (needed > size)
    return fail(
        NVFP4_ERROR_WORKSPACE,
        "expected the workspace to have at least %lu bytes, but got %lu",
        needed, size);
  if (uintptr_t(workspace.begin) % NVFP4_WORKSPACE_ALIGNMENT != 0)
    return fail(NVFP4_ERROR_WORKSPACE,
                "expected the workspace to be aligned to %d bytes, but got "
                "address %p",
                NVFP4_WORKSPACE_ALIGNMENT,
                static_cast<void *>(workspace.begin));
  auto begin = reinterpret_cast<uint64_t>(workspace.begin);
  return size == 0 || isDeviceMemory({begin, begin + 1}) ||
         fail(NVFP4_ERROR_WORKSPACE,
              "expected the workspace to be in device memory, but the driver "
              "does not know its address, 0x%lx",
              begin);
}

/// `lent` bytes at the far end are not free.
static void *take(abi::Workspace &workspace, uint64_t bytes,
                  uint64_t lent = 0) {
  if (bytes == 0)
    return workspace.begin;
  uint64_t offset = workspace.used;
  workspace.used = add(offset, bytes);
  return isCallLive() && holds(workspace, add(workspace.used, lent))
             ? workspace.begin + offset
             : nullptr;
}

void *nvfp4_rt_allocate(abi::Workspace *workspace, const int64_t *shape,
                        int64_t rank) {
  uint64_t bytes = getAlignedBytes(shape, rank);
  CallWorkspace *stack = currentWorkspace();
  abi::Workspace none{};
  if (workspace || !stack)
    return take(workspace ? *workspace : none, bytes);
  // Any stream may use this buffer, so it needs memory that none has used.
  stack->used = stack->peak;
  void *buffer = take(*stack, bytes, stack->lent);
  stack->kept = stack->peak = stack->used;
  return buffer;
}

uint64_t nvfp4_rt_mark() {
  const CallWorkspace *stack = currentWorkspace();
  return stack ? stack->used : 0;
}

void *nvfp4_rt_push(const int64_t *shapes, int64_t count, int64_t streamId,
                    int64_t stream) {
  uint64_t bytes = 0;
  for (; count > 0; --count, shapes += shapes[0] + 2)
    bytes = std::max(bytes, getAlignedBytes(shapes + 1, shapes[0]));
  CallWorkspace none{};
  CallWorkspace &stack = currentWorkspace() ? *currentWorkspace() : none;
  if (streamId != stack.streamId || stream != stack.stream) {
    stack.kept = stack.used = stack.peak;
    stack.streamId = streamId;
    stack.stream = stream;
  }
  void *buffer = take(stack, bytes);
  stack.peak = std::max(stack.peak, stack.used);
  return buffer;
}

void nvfp4_rt_pop(uint64_t mark) {
  if (CallWorkspace *stack = currentWorkspace())
    stack->used = std::max(mark, stack->kept);
}

void *nvfp4_rt_borrow(const int64_t *shape, int64_t rank) {
  CallWorkspace none{};
  CallWorkspace &stack = currentWorkspace() ? *currentWorkspace() : none;
  uint64_t bytes = getAlignedBytes(shape, rank);
  stack.lent = std::max(stack.lent, bytes);
  uint64_t end = stack.size - stack.size % NVFP4_WORKSPACE_ALIGNMENT;
  return isCallLive() && holds(stack, stack.getFullSize())
             ? stack.begin + end - bytes
             : nullptr;
}
