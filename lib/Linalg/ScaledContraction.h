//===- ScaledContraction.h - A linalg op seen as an NVFP4 matmul ----------===//

#ifndef NVFP4_LINALG_SCALEDCONTRACTION_H
#define NVFP4_LINALG_SCALEDCONTRACTION_H

#include "Factors.h"

#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"

namespace mlir::nvfp4 {

/// How a tensor becomes a matrix, or a batch of them: it is transposed by
/// `permutation`, and then each of `groups` is collapsed.
struct Arrangement {
  SmallVector<int64_t> permutation;
  SmallVector<ReassociationIndices> groups;

  bool transposes() const { return !llvm::is_sorted(permutation); }
  bool collapses() const { return groups.size() != permutation.size(); }
};

struct ArrangedFactor : Factor {
  Arrangement arrangement;
};

struct ScaledMatrix {
  ArrangedFactor values, scales;
};

/// `init + lhs * rhs^T`, summed in `f32`.
struct ScaledContraction {
  ScaledMatrix lhs, rhs;
  Arrangement result;
};

/// Emits a remark if `op`, which has a reduction, is not an NVFP4 matmul.
FailureOr<ScaledContraction> matchScaledContraction(linalg::LinalgOp op,
                                                    FactorFinder &finder);

} // namespace mlir::nvfp4

#endif // NVFP4_LINALG_SCALEDCONTRACTION_H
