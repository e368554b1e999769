//===- HostCode.h - Host code as LLVM IR ------------------------*- C++ -*-===//

#ifndef NVFP4_LIB_COMPILER_HOSTCODE_H
#define NVFP4_LIB_COMPILER_HOSTCODE_H

#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace mlir::nvfp4 {

/// Registers this machine's back end with LLVM.
void initializeHostTarget();

/// The back end for any CPU like this machine's. Returns null on failure.
std::unique_ptr<llvm::TargetMachine> createHostMachine(Location loc);

/// Translates a compiled module. Besides its functions, the result exports the
/// kernels' image, and the text of the signatures under their attribute's name.
/// Returns null on failure.
std::unique_ptr<llvm::Module> translateHostCode(Operation *module,
                                                llvm::LLVMContext &context);

} // namespace mlir::nvfp4

#endif // NVFP4_LIB_COMPILER_HOSTCODE_H
