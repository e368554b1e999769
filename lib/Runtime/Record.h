//===- Record.h - A problem as its kernel sees it ---------------*- C++ -*-===//

#ifndef NVFP4_LIB_RUNTIME_RECORD_H
#define NVFP4_LIB_RUNTIME_RECORD_H

#include "Operand.h"
#include "nvfp4/Runtime/Driver.h"

namespace nvfp4rt {

/// Writes the kernel's fields for one problem into a record that is aligned to
/// 64 bytes. Returns true or fails the current call.
bool writeRecord(const Driver &driver, const abi::Image &image,
                 const abi::Kernel &kernel, const Operand *operands,
                 char *record);

} // namespace nvfp4rt

#endif // NVFP4_LIB_RUNTIME_RECORD_H
