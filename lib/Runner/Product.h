//===- Product.h - The product of two NVFP4 matrices, in f64 ----*- C++ -*-===//
//
// This is the judge of both the compiler and the simulator, and so shares no
// code and no constant with either.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_LIB_RUNNER_PRODUCT_H
#define NVFP4_LIB_RUNNER_PRODUCT_H

#include <cstdint>

namespace mlir::nvfp4 {

double decodeE2M1(uint8_t code);
double decodeE4M3(uint8_t code);

/// Strides are in bytes.
struct PackedMatrix {
  int64_t rows, depth;
  const uint8_t *values;
  int64_t valueStrides[2];
  /// Blocked: [ceil(rows/128), ceil(depth/64), 32, 4, 4].
  const uint8_t *scales;
  int64_t scaleStrides[5];
  /// The row of `scales` that belongs to the first row of `values`.
  int64_t firstScaleRow = 0;
  /// If not null, the elements themselves, row-major, in place of the above.
  const float *elements = nullptr;

  int64_t getPairOffset(int64_t row, int64_t pair) const {
    return row * valueStrides[0] + pair * valueStrides[1];
  }
  int64_t getScaleOffset(int64_t row, int64_t block) const;

  /// Writes values `16 * block` onwards of a row to 16 places, `step` apart.
  void decodeBlock(int64_t row, int64_t block, double *out, int64_t step) const;
};

/// Partial sums are looked at after each slice of this many terms.
inline constexpr int64_t kSliceDepth = 128;

/// One element of a product, with what decides how well f32 can add it up.
struct Sum {
  double value = 0;
  /// The mean size of its partial sums, wherever along K those may start.
  double reach = 0;
  /// At least the sum of its terms' magnitudes.
  double mass = 0;
};

/// Writes `lhs` times the transpose of `rhs` to a dense row-major array, using
/// every core.
void multiply(const PackedMatrix &lhs, const PackedMatrix &rhs, Sum *out);

} // namespace mlir::nvfp4

#endif // NVFP4_LIB_RUNNER_PRODUCT_H
