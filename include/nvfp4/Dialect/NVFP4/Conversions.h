//===- Conversions.h - The ops that change formats --------------*- C++ -*-===//

#ifndef NVFP4_DIALECT_NVFP4_CONVERSIONS_H
#define NVFP4_DIALECT_NVFP4_CONVERSIONS_H

#include "nvfp4/Dialect/NVFP4/NVFP4.h"

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/Builders.h"

namespace mlir::nvfp4 {

/// The shapes of a conversion's operands, as functions of the sizes of the
/// array of values that they describe. The last of those sizes is K.
struct ConversionShapes {
  struct Operand {
    /// What messages call it.
    StringRef name;
    Value value;
    AffineMap shape;
  };
  /// The inputs, then the output.
  SmallVector<Operand, 3> operands;
  int64_t depthMultiple;
};

/// Gives `buildElement` access to the inputs, wherever they are kept.
class ElementReader {
public:
  virtual ~ElementReader() = default;
  /// Returns the bits of an element, as the low bits of an `i8`.
  virtual Value readByte(Value input, ValueRange indices) = 0;
  virtual Value getSize(Value input, int64_t dim) = 0;
};

/// Returns true if `scales` has the blocked layout, and not the row-major one.
inline bool areBlocked(Value scales, Value values) {
  return cast<ShapedType>(scales.getType()).getRank() !=
         cast<ShapedType>(values.getType()).getRank();
}

} // namespace mlir::nvfp4

#include "nvfp4/Dialect/NVFP4/ConversionInterfaces.h.inc"

#define GET_OP_CLASSES
#include "nvfp4/Dialect/NVFP4/ConversionOps.h.inc"

#endif // NVFP4_DIALECT_NVFP4_CONVERSIONS_H
