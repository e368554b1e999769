set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls -name NVTileToNVVM)
nvfp4_tablegen_target(NVTileToNVVMPassesIncGen)
