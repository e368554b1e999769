//===- Overlap.h - Whether two views share a byte ---------------*- C++ -*-===//

#ifndef NVFP4_LIB_RUNTIME_OVERLAP_H
#define NVFP4_LIB_RUNTIME_OVERLAP_H

#include "Operand.h"

namespace nvfp4rt {

/// Returns false if `a` and `b` have no byte in common, even where their rows
/// are interleaved. It may also return true if that is too costly to prove.
bool mayOverlap(const Operand &a, const Operand &b);

/// Whether `operand` meets the part of the call's workspace that is still free,
/// and so cannot be a temporary that was taken from it.
bool overlapsFreeWorkspace(const Operand &operand, Span span);

} // namespace nvfp4rt

#endif // NVFP4_LIB_RUNTIME_OVERLAP_H
