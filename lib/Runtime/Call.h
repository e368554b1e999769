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

/// A stack. Memory that is popped may still be in use by running kernels, so it
/// is reused only for launches that will run after those.
struct CallWorkspace : abi::Workspace {
  /// The most that has been used at once.
  uint64_t peak = 0;
  /// Nothing below this is popped.
  uint64_t kept = 0;
  /// The stream of the launches that use memory from `kept` to `peak`.
  int64_t streamId = 0, stream = 0;
  /// The largest loan so far.
  uint64_t lent = 0;

  /// The size at which no loan overlaps a buffer.
  uint64_t getFullSize() const {
    return peak > UINT64_MAX - lent ? UINT64_MAX : peak + lent;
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
