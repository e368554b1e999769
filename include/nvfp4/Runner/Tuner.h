//===- Tuner.h - Chooses schedules by timing them ---------------*- C++ -*-===//

#ifndef NVFP4_RUNNER_TUNER_H
#define NVFP4_RUNNER_TUNER_H

#include "nvfp4/Runner/Runner.h"

namespace mlir::nvfp4 {

/// Gives each matmul of `source` in turn the schedule with which the program is
/// fastest on a GPU, out of the `count` that the cost model likes best. Fields
/// that an op's schedule already has are kept. With `options.reference`, every
/// candidate is also checked. Writes each time to `log`.
llvm::Error tune(const Device &device, ModuleOp source,
                 const RunOptions &options, unsigned count, raw_ostream &log);

} // namespace mlir::nvfp4

#endif // NVFP4_RUNNER_TUNER_H
