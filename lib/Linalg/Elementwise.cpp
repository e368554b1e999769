//===- Elementwise.cpp - The ops around a matmul's result -----------------===//

#include "Elementwise.h"
#include "Utils.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

using namespace mlir;
using namespace mlir::nvfp4;

bool nvfp4::isElementwise(Operation *op) {
  auto isPlainTensor = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor && !tensor.getEncoding();
  };
  if (op->getNumResults() == 0 || !isMemoryEffectFree(op) ||
      !llvm::all_of(op->getResultTypes(), isPlainTensor) ||
      llvm::any_of(op->getOperandTypes(), llvm::IsaPred<UnrankedTensorType>))
    return false;
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  if (!linalgOp)
    return op->hasTrait<OpTrait::Elementwise>() || isa<tensor::CastOp>(op);
  return linalgOp.isAllParallelLoops() &&
         llvm::all_of(*linalgOp.getBlock(),
                      [](Operation &x) { return isMemoryEffectFree(&x); }) &&
         llvm::all_of(linalgOp.getDpsInitsMutable(), [&](OpOperand &out) {
           return linalgOp.getMatchingIndexingMap(&out).isPermutation();
         });
}

std::optional<Product> Product::get(Operation *op) {
  auto matmul = dyn_cast_or_null<MatmulOpInterface>(op);
  if (!matmul || op->getNumResults() != 1)
    return std::nullopt;
  return Product{matmul,
                 dyn_cast_or_null<tensor::ExpandShapeOp>(getOnlyReader(op))};
}

Operation *Product::getLast() const {
  return expansion ? static_cast<Operation *>(expansion)
                   : static_cast<Operation *>(op);
}

Problem Product::getProblem() const {
  return MatmulOpInterface(op).getProblems().front();
}

SmallVector<ReassociationIndices> Product::getDimensionGroups() const {
  if (tensor::ExpandShapeOp expand = expansion)
    return expand.getReassociationIndices();
  return llvm::map_to_vector(
      llvm::seq(cast<ShapedType>(op->getResultTypes()[0]).getRank()),
      [](int64_t dim) { return ReassociationIndices{dim}; });
}
