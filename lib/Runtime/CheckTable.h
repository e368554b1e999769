//===- CheckTable.h - Reading what an op demands ----------------*- C++ -*-===//

#ifndef NVFP4_LIB_RUNTIME_CHECKTABLE_H
#define NVFP4_LIB_RUNTIME_CHECKTABLE_H

#include "Operand.h"

#include <cstdio>

namespace nvfp4rt {

inline const abi::OperandRule *getOperandRules(const abi::Check &check) {
  return reinterpret_cast<const abi::OperandRule *>(
      following<abi::Extent>(&check) + check.numExtents);
}

/// What a message calls an operand, given its number among those of all
/// problems: "lhs scales", or "lhs scales of group 2".
struct OperandName {
  OperandName(const abi::Check &check, const char *names, int64_t number) {
    const char *name =
        findName(names, 1 + check.numExtents + number % check.numOperands);
    snprintf(text, sizeof(text), check.grouped ? "%s of group %ld" : "%s", name,
             number / check.numOperands);
  }

  char text[96];
};

} // namespace nvfp4rt

#endif // NVFP4_LIB_RUNTIME_CHECKTABLE_H
