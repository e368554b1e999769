//===- ExchangeFragments.h - Add up a split tile in registers ---*- C++ -*-===//

#ifndef NVFP4_LIB_TRANSFORMS_FRAGMENTS_EXCHANGEFRAGMENTS_H
#define NVFP4_LIB_TRANSFORMS_FRAGMENTS_EXCHANGEFRAGMENTS_H

#include "nvfp4/Dialect/NVTile/NVTile.h"

namespace mlir::nvfp4 {

/// Turns a split store of fragments, whose tile has `columns`, into a plain one
/// of the whole sums that this CTA owns. Returns how many columns those have.
int64_t exchangeFragments(nvtile::StoreOp store, int64_t columns);

} // namespace mlir::nvfp4

#endif // NVFP4_LIB_TRANSFORMS_FRAGMENTS_EXCHANGEFRAGMENTS_H
