//===- WidenTiles.cpp - Widen activations where they are used -------------===//

#include "nvfp4/Transforms/KernelBuilder.h"
#include "nvfp4/Transforms/Passes.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_WIDENTILESPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

static Value widenRhs(MmaOp mma) {
  KernelBuilder b(mma);
  ShapedType tile = mma.getRhs().getType();
  if (!mma.getRhsScales())
    return WidenOp::create(b, tile, mma.getRhs(), /*scales=*/Value(),
                           /*scale_row=*/Value(), /*depth=*/Value());
  return WidenOp::create(b, tile.clone(b.getF16Type()), mma.getRhs(),
                         mma.getRhsScales(), mma.getRhsScaleRow(),
                         mma.getDepth());
}

namespace {
struct WidenTilesPass : nvfp4::impl::WidenTilesPassBase<WidenTilesPass> {
  void runOnOperation() override {
    if (!*getSchedule(getOperation()).widenInKernel)
      return;
    DenseMap<Value, Value> widened;
    getOperation().walk([&](MmaOp mma) {
      Value &wide = widened[mma.getRhs()];
      if (!wide)
        wide = widenRhs(mma);
      mma.getRhsMutable().set(wide);
      mma.getRhsScalesMutable().clear();
      mma.getRhsScaleRowMutable().clear();
    });
  }
};
} // namespace
