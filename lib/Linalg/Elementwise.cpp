//===- Elementwise.cpp - The ops around a matmul's result -----------------===//

#include "Elementwise.h"
#include "Utils.h"

#include "nvfp4/Dialect/NVFP4/Conversions.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

#include <set>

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
  SmallVector<Operation *> readers = getReaders(op);
  if (readers.size() != 1 || readers[0]->getBlock() != op->getBlock())
    return Product{matmul, nullptr};
  return Product{matmul, dyn_cast<tensor::ExpandShapeOp>(readers[0])};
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

SmallVector<Product> nvfp4::findProductsBefore(ArrayRef<Operation *> ops) {
  SmallVector<Product> products;
  SetVector<Operation *> seen(llvm::from_range, ops);
  for (size_t i = 0; i < seen.size(); ++i) {
    if (std::optional<Product> product = Product::get(seen[i]))
      products.push_back(*product);
    else if (isElementwise(seen[i]) || isa<tensor::ExpandShapeOp>(seen[i]))
      for (Value operand : seen[i]->getOperands())
        if (isa<TensorType>(operand.getType()) && operand.getDefiningOp())
          seen.insert(operand.getDefiningOp());
  }
  return products;
}

Consumers nvfp4::findConsumers(ArrayRef<Product> products) {
  Block *block = products.front().op->getBlock();
  auto isBefore = [](Operation *a, Operation *b) {
    return a->isBeforeInBlock(b);
  };
  std::set<Operation *, decltype(isBefore)> waiting(isBefore);
  Consumers consumers;
  auto addReaders = [&](Operation *op) {
    for (Operation *reader : getReaders(op)) {
      // A reader in a region, or in a later block, is never absorbed.
      Operation *ancestor = block->findAncestorOpInBlock(*reader);
      if (ancestor && (ancestor == reader || !isElementwise(ancestor)))
        waiting.insert(ancestor);
      else
        consumers.obstacle = reader;
    }
  };
  for (const Product &product : products)
    addReaders(product.getLast());

  while (!waiting.empty()) {
    Operation *op = waiting.extract(waiting.begin()).value();
    bool quantizes = isa<QuantizeOp>(op);
    if (!quantizes && !isElementwise(op)) {
      consumers.obstacle = op;
      break;
    }
    consumers.ops.insert(op);
    if (waiting.empty() && !consumers.obstacle && !isa<tensor::CastOp>(op))
      consumers.ends.push_back(op);
    if (quantizes) {
      consumers.obstacle =
          waiting.empty() ? consumers.obstacle : *waiting.begin();
      break;
    }
    addReaders(op);
  }
  return consumers;
}
