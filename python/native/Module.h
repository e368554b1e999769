//===- Module.h - The parts of the extension module -------------*- C++ -*-===//
//
// The module is private to the Python package. _native.pyi describes it.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_PYTHON_MODULE_H
#define NVFP4_PYTHON_MODULE_H

#include <nanobind/nanobind.h>

namespace mlir::nvfp4::python {

namespace nb = nanobind;

void bindArrays(nb::module_ &module);
void bindDevices(nb::module_ &module);
void bindFunctions(nb::module_ &module);
void bindPrograms(nb::module_ &module);

} // namespace mlir::nvfp4::python

#endif // NVFP4_PYTHON_MODULE_H
