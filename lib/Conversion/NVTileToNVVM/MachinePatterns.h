//===- MachinePatterns.h - From machine ops to NVVM -------------*- C++ -*-===//

#ifndef NVFP4_CONVERSION_NVTILETONVVM_MACHINEPATTERNS_H
#define NVFP4_CONVERSION_NVTILETONVVM_MACHINEPATTERNS_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::nvfp4 {

/// The global that stands for dynamic shared memory.
constexpr StringLiteral kSharedMemorySymbol = "nvfp4_shared_memory";

/// Adds patterns for the ops of a kernel's body. They may
/// create `scf` and `vector` ops.
void populateMachineToNVVMPatterns(const TypeConverter &converter,
                                   RewritePatternSet &patterns);

/// Adds patterns for the ops with which threads decode values.
void populateDecodeToNVVMPatterns(const TypeConverter &converter,
                                  RewritePatternSet &patterns);

/// Adds what the ops of an epilogue need beyond the patterns of `arith`.
void populateMathToNVVMPatterns(const LLVMTypeConverter &converter,
                                RewritePatternSet &patterns);

} // namespace mlir::nvfp4

#endif // NVFP4_CONVERSION_NVTILETONVVM_MACHINEPATTERNS_H
