//===- Wgmma.h - Hopper's tensor core ---------------------------*- C++ -*-===//

#ifndef NVFP4_LIB_CODEGEN_WGMMA_WGMMA_H
#define NVFP4_LIB_CODEGEN_WGMMA_WGMMA_H

#include "nvfp4/Transforms/Fragments.h"
#include "nvfp4/Transforms/Passes.h"

namespace mlir::nvfp4::wgmma {
using namespace nvtile;

/// Whether a stage's MMAs start before those of the one before have ended.
bool overlapsStages(const KernelSchedule &schedule, int64_t products);

#define GEN_PASS_DECL
#include "WgmmaPasses.h.inc"

} // namespace mlir::nvfp4::wgmma

#include "WgmmaDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "WgmmaAttributes.h.inc"

#define GET_OP_CLASSES
#include "WgmmaOps.h.inc"

#endif // NVFP4_LIB_CODEGEN_WGMMA_WGMMA_H
