//===- TensorMap.cpp - The contents of a CUtensorMap ----------------------===//

#include "TensorMap.h"

using namespace nvfp4::sim;
using std::to_string;

unsigned TensorMap::elementBits() const {
  static constexpr uint8_t bits[] = {8,  16, 32, 32, 64, 64, 16, 32,
                                     32, 64, 16, 32, 32, 4,  4,  6};
  return bits[static_cast<unsigned>(element) % std::size(bits)];
}

unsigned TensorMap::swizzleSpan() const {
  if (swizzle == Swizzle::None)
    return 0;
  return swizzle == Swizzle::B96 ? 96 : 16 << static_cast<unsigned>(swizzle);
}

static std::string checkDimension(const TensorMap &map, unsigned dim,
                                  unsigned alignment) {
  auto broken = [&](const char *field, uint64_t value,
                    const std::string &rule) {
    return std::string("the ") + field + " of dimension " + to_string(dim) +
           " is " + to_string(value) + ", but must be " + rule;
  };
  if (map.dims[dim] == 0 || map.dims[dim] > uint64_t(1) << 32)
    return broken("size", map.dims[dim], "from 1 to 2^32");
  if (map.box[dim] == 0 || map.box[dim] > 256)
    return broken("box", map.box[dim], "from 1 to 256");
  if (map.elementStrides[dim] == 0 || map.elementStrides[dim] > 8)
    return broken("element stride", map.elementStrides[dim], "from 1 to 8");
  if (dim == 0)
    return "";
  uint64_t stride = map.strides[dim - 1];
  if (stride % alignment || stride >> 40)
    return broken("stride", stride,
                  "a multiple of " + to_string(alignment) + " below 2^40");
  return "";
}

static std::string checkPacking(const TensorMap &map) {
  using enum TensorMap::Element;
  if (map.element == B4x16 && map.dims[0] % 2)
    return "dimension 0 of a 4-bit tensor must be even";
  if (!map.isPadded())
    return "";
  if (map.dims[0] % 128 || map.box[0] != 128)
    return "a padded type needs a box of 128 and a size that is a multiple of "
           "128 in dimension 0";
  if (map.element == B6x16P32 && map.interleave != TensorMap::Interleave::None)
    return "a 6-bit tensor cannot be interleaved";
  if ((map.swizzleSpan() != 0 && map.swizzleSpan() != 128) ||
      map.atomicity == TensorMap::Atomicity::B32Flip8 ||
      (map.atomicity == TensorMap::Atomicity::B64 && map.element == B4x16P64))
    return "a padded type does not support this swizzle";
  return "";
}

std::string TensorMap::brokenRule() const {
  if (rank() > maxRank)
    return "the rank must be from 1 to 5";
  if (element > Element::B6x16P32 || interleave > Interleave::B32 ||
      swizzle > Swizzle::B96 || atomicity > Atomicity::B64 || fill > Fill::NaN)
    return "its type, interleave, swizzle or fill is not a known one";
  unsigned alignment = interleave == Interleave::B32 || isPadded() ? 32 : 16;
  if (address % alignment)
    return "the address must be a multiple of " + to_string(alignment);
  for (unsigned dim = 0; dim < rank(); ++dim)
    if (std::string rule = checkDimension(*this, dim, alignment); !rule.empty())
      return rule;
  if (fill == Fill::NaN &&
      (element < Element::F16 || element >= Element::B4x16))
    return "NaN fill needs a floating-point type";

  uint64_t boxBits = elementBits();
  for (unsigned dim = 0; dim < rank(); ++dim)
    boxBits *= boxElements(dim);
  if (boxBits / 8 > 228 * 1024)
    return "the box is larger than an SM's shared memory";

  if (interleave != Interleave::None)
    return rank() < 3 ? "an interleaved tensor needs a rank of at least 3"
                      : checkPacking(*this);
  if (!isPadded() && box[0] * elementBits() % 128)
    return "a row of the box must be a multiple of 16 bytes";
  if (swizzle != Swizzle::None && boxRowBytes() > swizzleSpan())
    return "a row of the box has " + to_string(boxRowBytes()) +
           " bytes, but the swizzle spans " + to_string(swizzleSpan());
  return checkPacking(*this);
}
