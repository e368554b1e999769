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

/// `abi::Separation`, and the names that go with it.
Table getCheckTable(nvtile::CheckApartOp check);
std::string getCheckNames(nvtile::CheckApartOp check);

/// The `abi::Kernel`s of one image, back to back and linked in a circle.
/// `starts` gets the word at which each begins.
FailureOr<Table> getKernelTables(ArrayRef<nvtile::KernelOp> kernels,
                                 SmallVectorImpl<int64_t> &starts);

} // namespace mlir::nvfp4

#endif // NVFP4_LIB_CONVERSION_HOST_TABLES_H
