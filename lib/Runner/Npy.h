//===- Npy.h - NumPy's file format ------------------------------*- C++ -*-===//

#ifndef NVFP4_LIB_RUNNER_NPY_H
#define NVFP4_LIB_RUNNER_NPY_H

#include "nvfp4/Runner/HostArray.h"

namespace mlir::nvfp4 {

/// An array in a .npy file of any version, in either order and endianness.
class NpyArray {
public:
  /// The result refers to `contents`.
  static llvm::Expected<NpyArray> parse(StringRef contents);

  ArrayRef<int64_t> getShape() const { return layout.sizes; }

  /// Fails unless the shapes are equal and the types match. A type that NumPy
  /// lacks is matched by integers or opaque elements of its size.
  llvm::Error copyTo(HostArray &array) const;

private:
  std::string descriptor;
  char kind = 0;
  bool isBigEndian = false;
  int64_t elementBytes = 0;
  Layout layout;
  StringRef data;
};

/// The contents of a .npy file. NumPy has no bf16, which is widened to f32, nor
/// any 8-bit or 4-bit float, which is written as `uint8`.
std::string formatNpy(const HostArray &array);

} // namespace mlir::nvfp4

#endif // NVFP4_LIB_RUNNER_NPY_H
