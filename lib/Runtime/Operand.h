//===- Operand.h - Reading lists of operands --------------------*- C++ -*-===//

#ifndef NVFP4_LIB_RUNTIME_OPERAND_H
#define NVFP4_LIB_RUNTIME_OPERAND_H

#include "nvfp4/Runtime/ABI.h"

#include <cstring>
#include <initializer_list>

namespace nvfp4rt {

/// For numbers that are not negative.
inline int64_t multiplySaturating(int64_t a, int64_t b) {
  return __builtin_mul_overflow(a, b, &a) ? INT64_MAX : a;
}

/// The addresses from `begin` up to `end`.
struct Span {
  uint64_t begin, end;

  bool meets(Span other) const {
    return begin < other.end && other.begin < end;
  }
};

/// A strided view of device memory.
struct Operand {
  uint64_t address;
  int64_t rank, elementBytes;
  int64_t sizes[abi::maxRank];
  /// In elements.
  int64_t strides[abi::maxRank];

  bool isEmpty() const {
    for (int64_t dim = 0; dim < rank; ++dim)
      if (sizes[dim] == 0)
        return true;
    return false;
  }

  /// The number of elements in dimension `dim` and all later ones, or
  /// INT64_MAX if that is less.
  int64_t countFrom(int64_t dim) const {
    int64_t count = 1;
    for (; dim < rank; ++dim)
      count = multiplySaturating(count, sizes[dim]);
    return count;
  }

  /// From the lowest byte to the highest. An empty operand meets no other, and
  /// one that no memory could hold meets all.
  Span getSpan() const {
    __int128 begin = address, end = begin + elementBytes;
    for (int64_t dim = 0; dim < rank; ++dim) {
      int64_t reach;
      if (sizes[dim] <= 0)
        return {0, 0};
      if (__builtin_mul_overflow(sizes[dim] - 1, strides[dim], &reach))
        reach = INT64_MAX;
      (reach < 0 ? begin : end) += __int128{reach} * elementBytes;
    }
    if (begin < 0 || end > maxAddress)
      return {0, UINT64_MAX};
    return {uint64_t(begin), uint64_t(end)};
  }

  /// Above every real address, and low enough that distances can be added.
  static constexpr uint64_t maxAddress = uint64_t{1} << 60;
};

/// A position in an `abi::Operands`.
struct OperandCursor {
  const int64_t *types, *values;

  /// Reads `count` operands and moves past them.
  void read(Operand *operands, int64_t count) {
    for (Operand *operand = operands; operand != operands + count; ++operand) {
      operand->address = *values++;
      operand->rank = *types++;
      operand->elementBytes = *types++;
      for (int64_t *list : {operand->sizes, operand->strides})
        for (int64_t dim = 0; dim < operand->rank; ++dim, ++types)
          list[dim] = *types == abi::dynamic ? *values++ : *types;
    }
  }
};

inline int64_t divideCeil(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// The array that follows `object` in a table.
template <typename T, typename Object>
const T *following(const Object *object) {
  return reinterpret_cast<const T *>(object + 1);
}

/// One of several names that each end in a zero byte.
inline const char *findName(const char *names, int64_t number) {
  for (; number > 0; --number)
    names += strlen(names) + 1;
  return names;
}

} // namespace nvfp4rt

#endif // NVFP4_LIB_RUNTIME_OPERAND_H
