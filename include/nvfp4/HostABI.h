//===- HostABI.h - How lowered functions are called -------------*- C++ -*-===//

#ifndef NVFP4_HOSTABI_H
#define NVFP4_HOSTABI_H

namespace mlir::nvfp4 {

/// Who calls the module's functions.
enum class HostABI {
  /// C does. All host code is lowered to the LLVM dialect.
  C,
  /// Other code of the same compiler does. Functions keep their signatures,
  /// and ops that are not ours are left alone.
  Embedded
};

} // namespace mlir::nvfp4

#endif // NVFP4_HOSTABI_H
