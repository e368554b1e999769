//===- Errors.h - LLVM's errors as Python's ---------------------*- C++ -*-===//

#ifndef NVFP4_PYTHON_ERRORS_H
#define NVFP4_PYTHON_ERRORS_H

#include "llvm/Support/Error.h"

#include <stdexcept>

namespace mlir::nvfp4::python {

/// Raises a RuntimeError on failure.
inline void check(llvm::Error error) {
  if (error)
    throw std::runtime_error(llvm::toString(std::move(error)));
}

template <typename T>
T check(llvm::Expected<T> value) {
  check(value.takeError());
  return std::move(*value);
}

/// Raises a ValueError.
[[noreturn]] inline void refuse(const llvm::Twine &message) {
  throw std::invalid_argument(message.str());
}

} // namespace mlir::nvfp4::python

#endif // NVFP4_PYTHON_ERRORS_H
