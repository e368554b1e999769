//===- Workspace.cpp - Temporary buffers ----------------------------------===//

#include "Call.h"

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

static bool holdsWhatIsUsed(const abi::Workspace &workspace) {
  uint64_t size = workspace.begin ? workspace.size : 0;
  if (workspace.used > size)
    return fail(
        NVFP4_ERROR_WORKSPACE,
        "expected the workspace to have at least %lu bytes, but got %lu",
        workspace.used, size);
  if (uintptr_t(workspace.begin) % NVFP4_WORKSPACE_ALIGNMENT != 0)
    return fail(NVFP4_ERROR_WORKSPACE,
                "expected the workspace to be aligned to %d bytes, but got "
                "address %p",
                NVFP4_WORKSPACE_ALIGNMENT,
                static_cast<void *>(workspace.begin));
  return true;
}

void *nvfp4_rt_allocate(abi::Workspace *workspace, const int64_t *shape,
                        int64_t rank) {
  abi::Workspace none{};
  if (!workspace)
    workspace = currentWorkspace() ? currentWorkspace() : &none;

  uint64_t bytes = getAlignedBytes(shape, rank);
  if (bytes == 0)
    return workspace->begin;
  uint64_t offset = workspace->used;
  workspace->used = add(offset, bytes);
  return isCallLive() && holdsWhatIsUsed(*workspace) ? workspace->begin + offset
                                                     : nullptr;
}

void *nvfp4_rt_borrow(const int64_t *shape, int64_t rank) {
  CallWorkspace *workspace = currentWorkspace();
  if (!workspace)
    return nullptr;
  uint64_t bytes = getAlignedBytes(shape, rank);
  uint64_t end = workspace->size - workspace->size % NVFP4_WORKSPACE_ALIGNMENT;
  bool fits = workspace->begin && add(workspace->used, bytes) <= end &&
              holdsWhatIsUsed(*workspace);
  if (fits || isMeasuring())
    workspace->lent = std::max(workspace->lent, bytes);
  return fits ? workspace->begin + (end - bytes) : nullptr;
}
