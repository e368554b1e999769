//===- Preparation.cpp - Kernels that run before a matmul -----------------===//

#include "Preparation.h"
#include "OperandTypes.h"

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

LogicalResult nvfp4::launchPreparation(MatmulOpInterface op, StringRef name,
                                       ArrayRef<Value> buffers,
                                       const Schedule &schedule,
                                       KernelModule &kernels,
                                       function_ref<void(KernelOp)> build) {
  SmallVector<SmallVector<MemRefType>> types(op.getProblems().size());
  size_t each = buffers.size() / types.size();
  for (auto [number, buffer] : llvm::enumerate(buffers))
    types[number / each].push_back(cast<MemRefType>(buffer.getType()));

  Schedule plain(*schedule.target);
  plain.dependentLaunch = *schedule.dependentLaunch;
  OwningOpRef<KernelOp> kernel =
      createKernel(op, plain, joinTypes(types), types.size());
  kernel->setSymName(name);
  build(*kernel);
  return kernels.launch(op, std::move(kernel), buffers, op.getStream());
}
