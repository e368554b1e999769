//===- SeparateResults.h - Keeps tensor results from arguments --*- C++ -*-===//

#ifndef NVFP4_LIB_CONVERSION_HOST_SEPARATERESULTS_H
#define NVFP4_LIB_CONVERSION_HOST_SEPARATERESULTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::nvfp4 {

/// Checks, at the start of a bufferized function, that its results overlap
/// nothing that is still needed once they are written. The results are its last
/// `numResults` arguments.
void separateResults(func::FuncOp function, unsigned numResults);

} // namespace mlir::nvfp4

#endif // NVFP4_LIB_CONVERSION_HOST_SEPARATERESULTS_H
