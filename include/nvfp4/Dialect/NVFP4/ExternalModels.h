//===- ExternalModels.h - Interfaces for ops on tensors ---------*- C++ -*-===//

#ifndef NVFP4_DIALECT_NVFP4_EXTERNALMODELS_H
#define NVFP4_DIALECT_NVFP4_EXTERNALMODELS_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::nvfp4 {

/// Gives every nvfp4 op shape reification and one-shot bufferization.
void registerExternalModels(DialectRegistry &registry);

} // namespace mlir::nvfp4

#endif // NVFP4_DIALECT_NVFP4_EXTERNALMODELS_H
