//===- Fragments.h - Operands that live in registers ------------*- C++ -*-===//
//
// A thread reads 32 consecutive values of a row, and the four threads that
// share the row read a group of 128. Unpacked and handed straight to wgmma, the
// values of a group come in an order of their own:
//
//   k = 32 * thread + 8 * word + pair + 4 * half
//   position = 32 * word + 8 * pair + 2 * thread + half
//
// A sum does not depend on the order of K, so the other operand is stored in
// that order too and weights need no repacking.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_TRANSFORMS_FRAGMENTS_H
#define NVFP4_TRANSFORMS_FRAGMENTS_H

#include "nvfp4/Transforms/KernelBuilder.h"

namespace mlir::nvfp4 {

constexpr int64_t kValuesPerWord = 8, kWordsPerThread = 4, kThreadsPerRow = 4;
static_assert(kValuesPerWord * kWordsPerThread * kThreadsPerRow == kGroupDepth);

/// Decoded values are too small by this factor. With it, every product of a
/// value and a scale is exact in `f16` and in `bf16`.
constexpr double kDecodeDeficit = 128;

/// Returns what `decodeWord` takes for each of the two scales in an `i16`.
std::array<Value, 2> decodeScales(KernelBuilder &b, Value bytes, Type element);

/// Returns the eight scaled values of a word, ordered by pair and then half.
Value decodeWord(KernelBuilder &b, Value word, Value scale);

/// Returns `vector` times `kDecodeDeficit`.
Value restoreDeficit(KernelBuilder &b, Value vector);

/// Returns eight values of consecutive `k`, ordered by pair and then half.
inline Value pairUp(KernelBuilder &b, Value values) {
  return b.shuffle(values, values, {0, 4, 1, 5, 2, 6, 3, 7});
}

/// Returns the address of `byte`, a multiple of 16, of a row of staged values.
Int getSwizzledAddress(KernelBuilder &b, Value buffer, Int row, Int byte);

/// Reads this thread's values of a staged row, in the group that starts at `k`.
Value loadWords(KernelBuilder &b, Value buffer, Int row, Int k);

/// Likewise its scales. Those past `depth`, if there is one, read as zero.
Value loadScales(KernelBuilder &b, Value buffer, Int row, Int k, Value depth);

/// This thread's part of one group of one row.
struct PackedRow {
  Value words, scales;

  /// As `decodeWord`.
  Value decode(KernelBuilder &b, int64_t word, Type element) const;
};

/// Returns the first of the two neighbouring rows that this thread has in each
/// block of `kTileRowUnit` rows. Its accumulators alternate between them.
/// Eight threads read shared memory at once. Their rows are four apart, which
/// the swizzle puts in different banks.
inline Int getFragmentRow(KernelBuilder &b) {
  Int quad = b.threadId() / kThreadsPerRow;
  return quad / 4 * 8 + quad % 2 * 4 + (quad & 2);
}

/// Likewise its one row of a block that is half as high. Those that are read at
/// once also differ in parity, which parts rows too short for a full swizzle.
inline Int getLoneFragmentRow(KernelBuilder &b) {
  Int quad = b.threadId() / kThreadsPerRow;
  return quad / 8 * 8 + ((quad / 2 % 4) ^ (quad % 2 * 5));
}

/// Returns this thread's place among those that share its rows.
inline Int getPlaceInRow(KernelBuilder &b) {
  return b.threadId() % kThreadsPerRow;
}

} // namespace mlir::nvfp4

#endif // NVFP4_TRANSFORMS_FRAGMENTS_H
