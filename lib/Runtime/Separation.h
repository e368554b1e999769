//===- Separation.h - Keeps outputs apart from other buffers ----*- C++ -*-===//

#ifndef NVFP4_LIB_RUNTIME_SEPARATION_H
#define NVFP4_LIB_RUNTIME_SEPARATION_H

#include "Operand.h"

namespace nvfp4rt {

/// Fails the current call if an output of an op overlaps another operand, of
/// any of its problems. The operands must have passed `check`'s other rules.
void checkOutputsAreApart(const abi::Check &check, const char *names,
                          const abi::Operands &list);

} // namespace nvfp4rt

#endif // NVFP4_LIB_RUNTIME_SEPARATION_H
