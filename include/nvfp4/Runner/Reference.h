//===- Reference.h - What a program should compute --------------*- C++ -*-===//

#ifndef NVFP4_RUNNER_REFERENCE_H
#define NVFP4_RUNNER_REFERENCE_H

#include "nvfp4/Runner/Arguments.h"

namespace mlir::nvfp4 {

/// A buffer as it should be.
struct ExpectedArray {
  /// What has not been computed in floating point must have exactly these
  /// bytes.
  HostArray array;
  /// For each element of the storage, once any has been computed: its value
  /// before rounding, and the error allowed, which is 0 for all the others.
  std::vector<double> values;
  std::vector<float> tolerances;

  /// Records one product, whose values are in row-major order.
  void setResults(const Layout &layout, ArrayRef<double> results);
  /// The float that a later op reads: an input, or a result once rounded.
  float readStored(int64_t offset) const;
};

/// The meaning of a program, from before it was lowered.
class Reference {
public:
  static FailureOr<Reference> create(OwningOpRef<ModuleOp> source);

  /// Returns how each argument should be after a call.
  llvm::Expected<std::vector<ExpectedArray>>
  run(const Signature &signature, const HostArguments &arguments) const;

private:
  explicit Reference(OwningOpRef<ModuleOp> module)
      : module(std::move(module)) {}

  OwningOpRef<ModuleOp> module;
};

struct Agreement {
  int64_t elements = 0;
  /// The largest error, as a fraction of that allowed.
  double worstError = 0;
};

/// Fails if an output is wrong, or a byte around one has changed.
llvm::Expected<Agreement> compare(const Signature &signature,
                                  const HostArguments &actual,
                                  ArrayRef<ExpectedArray> expected);

} // namespace mlir::nvfp4

#endif // NVFP4_RUNNER_REFERENCE_H
