set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls -name Kernel)
nvfp4_tablegen_target(NVFP4KernelPassesIncGen)
