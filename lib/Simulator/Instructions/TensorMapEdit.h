//===- TensorMapEdit.h - Tensor maps as a kernel sees them ------*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_INSTRUCTIONS_TENSORMAPEDIT_H
#define NVFP4_SIMULATOR_INSTRUCTIONS_TENSORMAPEDIT_H

#include "Machine/Memory.h"
#include "TensorMap.h"

namespace nvfp4::sim {

/// The tensor map that a copy names. Fails if it is not valid, or if it was
/// edited and the edit has not been fenced.
struct FetchedTensorMap {
  FetchedTensorMap(Warp &warp, const AddressOperand &operand, unsigned lane);

  /// Says that the copy may read the map until `epoch`, or until its thread's
  /// bulk group has been read.
  void useUntil(Warp &warp, Epoch epoch) const;

  Location location;
  TensorMap map;
};

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_INSTRUCTIONS_TENSORMAPEDIT_H
