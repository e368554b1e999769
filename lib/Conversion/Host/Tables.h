//===- Tables.h - The runtime's view of our ops -----------------*- C++ -*-===//
//
// Each function gives the words of a table in nvfp4/Runtime/ABI.h, or reports
// why the runtime could not work with it.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_LIB_CONVERSION_HOST_TABLES_H
#define NVFP4_LIB_CONVERSION_HOST_TABLES_H

#include "nvfp4/Dialect/NVTile/NVTile.h"

namespace mlir::nvfp4 {

using Table = SmallVector<int64_t>;

/// `abi::Operands::types`.
FailureOr<Table> getTypeTable(Operation *op, TypeRange buffers);

/// `abi::Check`, and the names that go with it.
FailureOr<Table> getCheckTable(nvtile::CheckOp check);
std::string getCheckNames(nvtile::CheckOp check);

/// `abi::Kernel`.
FailureOr<Table> getKernelTable(nvtile::KernelOp kernel);

} // namespace mlir::nvfp4

#endif // NVFP4_LIB_CONVERSION_HOST_TABLES_H
