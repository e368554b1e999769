//===- LoopState.h - State that outlives loop iterations --------*- C++ -*-===//

#ifndef NVFP4_TRANSFORMS_LOOPSTATE_H
#define NVFP4_TRANSFORMS_LOOPSTATE_H

#include "mlir/IR/Operation.h"

namespace mlir::nvfp4 {

using LoopState = SmallVector<Value, 2>;

/// Runs a state through `block` in program order, adding arguments to the
/// `scf.for` loops on the way. At each of `users`, `update` gets the state and
/// returns the next one. Returns the state at the end of the block, or reports
/// a user that some other kind of op encloses.
FailureOr<LoopState>
carryState(Block &block, LoopState state, ArrayRef<Operation *> users,
           function_ref<LoopState(Operation *, const LoopState &)> update);

} // namespace mlir::nvfp4

#endif // NVFP4_TRANSFORMS_LOOPSTATE_H
