//===- Call.h - The call that a thread is in --------------------*- C++ -*-===//

#ifndef NVFP4_LIB_RUNTIME_CALL_H
#define NVFP4_LIB_RUNTIME_CALL_H

#include "nvfp4-c/Launch.h"
#include "nvfp4/Runtime/ABI.h"

namespace nvfp4rt {

/// Whether to check and launch: not while measuring, nor after a failure.
bool isCallLive();

/// The settings of this thread's live call, or the defaults outside any call.
const nvfp4_launch &currentLaunch();

struct CallWorkspace : abi::Workspace {
  /// The largest loan so far.
  uint64_t lent = 0;

  /// The size at which no loan overlaps a buffer.
  uint64_t getFullSize() const {
    return used > UINT64_MAX - lent ? UINT64_MAX : used + lent;
  }
};

/// The workspace of this thread's call, or null outside any call.
CallWorkspace *currentWorkspace();

/// Whether this thread's call only measures its workspace.
bool isMeasuring();

/// Fails this thread's call, unless it has failed already. Returns false.
[[gnu::cold, gnu::format(printf, 2, 3)]]
bool fail(nvfp4_status status, const char *format, ...);

/// Fails unless this runtime understands tables of the given version.
bool checkVersion(int64_t version);

} // namespace nvfp4rt

#endif // NVFP4_LIB_RUNTIME_CALL_H
