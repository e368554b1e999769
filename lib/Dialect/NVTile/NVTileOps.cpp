//===- NVTileOps.cpp - Generated op definitions ---------------------------===//

#include "nvfp4/Dialect/NVTile/NVTile.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

/// The types of a slot's buffers follow from the ring's, and are not written.
static ParseResult parseBuffers(OpAsmParser &, Type ring,
                                SmallVectorImpl<Type> &buffers) {
  if (auto type = dyn_cast<RingType>(ring))
    llvm::append_range(buffers, type.getBuffers());
  return success();
}

static void printBuffers(OpAsmPrinter &, Operation *, Type, TypeRange) {}

#define GET_OP_CLASSES
#include "nvfp4/Dialect/NVTile/NVTileOps.cpp.inc"
