//===- Arrays.h - Arrays read through DLPack --------------------*- C++ -*-===//

#ifndef NVFP4_PYTHON_ARRAYS_H
#define NVFP4_PYTHON_ARRAYS_H

#include "Module.h"

#include "llvm/ADT/ArrayRef.h"

#include <nanobind/ndarray.h>

namespace mlir::nvfp4::python {

/// An array that Python's libraries can import.
using ExportedArray = nb::ndarray<nb::array_api>;

/// Where an array's elements are. It is valid while its source is unchanged.
class Array {
public:
  /// Reads a DLPack capsule or producer. Raises an error that says `name` if
  /// that fails.
  Array(nb::handle source, const char *name, bool isWritten = false);

  char *getAddress() const {
    return static_cast<char *>(tensor.data) + tensor.byte_offset;
  }
  llvm::ArrayRef<int64_t> getSizes() const {
    return {tensor.shape, size_t(tensor.ndim)};
  }
  /// In elements.
  llvm::ArrayRef<int64_t> getStrides() const {
    return {tensor.strides, size_t(tensor.ndim)};
  }
  int64_t getElementBytes() const {
    return (tensor.dtype.bits * tensor.dtype.lanes + 7) / 8;
  }
  bool isEmpty() const { return llvm::is_contained(getSizes(), 0); }
  bool isOnGpu(int ordinal) const {
    return tensor.device.device_id == ordinal &&
           (tensor.device.device_type == nb::device::cuda::value ||
            tensor.device.device_type == nb::device::cuda_managed::value);
  }
  const nb::dlpack::dltensor &getTensor() const { return tensor; }

  /// From the first element to the end of the last. No stride may be negative.
  llvm::MutableArrayRef<uint8_t> getSpan() const;

private:
  nb::dlpack::dltensor tensor;
  nb::ndarray<nb::ro> imported;
};

} // namespace mlir::nvfp4::python

#endif // NVFP4_PYTHON_ARRAYS_H
