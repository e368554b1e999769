//===- SharedMatrix.cpp - Matrices that a descriptor names ----------------===//

#include "Instructions/SharedMatrix.h"

#include <algorithm>
#include <cstring>

namespace nvfp4::sim {

static constexpr uint32_t chunkBytes = 16;
/// The rows of a core matrix, after which a swizzle repeats.
static constexpr uint32_t groupRows = 8;

SharedMatrix SharedMatrix::decode(uint64_t descriptor) {
  auto invalid = [&](const char *why) {
    fail(FaultKind::Descriptor, "the matrix descriptor ", Hex{descriptor},
         " is not valid: ", why);
  };
  auto field = [&](unsigned shift) {
    return uint32_t(descriptor >> shift & 0x3FFF) << 4;
  };
  unsigned mode = descriptor >> 61;
  if ((descriptor >> 46 & 7) != 1)
    invalid("bits 46 to 48 must be 0b001");
  if (descriptor & 0x1FE0'0000'C000'C000)
    invalid("a reserved bit is set");
  if (mode % 2 && mode != 1)
    invalid("there is no such swizzle");
  // A base offset shifts the swizzle, so without one it has no effect.
  if (mode == 1 || descriptor >> 49 & (mode ? 15 : 8))
    fail(FaultKind::Unsupported, "base offsets, absolute leading addresses and "
                                 "32-byte atoms are not simulated");
  return {field(0), field(16), field(32), mode ? 256U >> mode / 2 : 0};
}

SharedMatrix SharedMatrix::decodeHopper(uint64_t descriptor) {
  // The swizzles have the same bits as on Blackwell, and the rest is ignored.
  constexpr uint64_t fields = 0xC00E'3FFF'3FFF'3FFF;
  return decode((descriptor & fields) | uint64_t(1) << 46);
}

/// Lists the chunks line by line. A line is a row, or if transposed one k.
void SharedMatrix::listChunks(const Shape &shape,
                              std::span<uint32_t> addresses) const {
  uint32_t pitch = span ? span : chunkBytes;
  uint32_t lineChunks =
      (shape.transposedBytes ? shape.rows * shape.transposedBytes
                             : shape.rowBytes) /
      chunkBytes;
  uint32_t lines = addresses.size() / lineChunks;
  uint32_t groupStep = strideOffset, pitchStep = leadingOffset;
  if (shape.transposedBytes && !span)
    std::swap(groupStep, pitchStep);
  for (uint32_t chunk = 0; chunk < lineChunks; ++chunk) {
    uint32_t byte = chunk * chunkBytes + shape.firstRow * shape.transposedBytes;
    uint32_t first = start + byte % pitch + byte / pitch * pitchStep;
    if (!shape.transposedBytes)
      first += shape.firstRow / groupRows * groupStep;
    for (uint32_t line = 0; line < lines; ++line)
      addresses[line * lineChunks + chunk] = swizzle(
          first + line % groupRows * pitch + line / groupRows * groupStep,
          span);
  }
}

void SharedMatrix::checkLayout(Warp &warp, const Shape &shape,
                               const Access &writer) const {
  const TileLayout &layout = writer.layout;
  if (!layout.known)
    return;
  auto mismatch = [&](const auto &...parts) {
    fail(FaultKind::Descriptor, parts..., "\n  written at ",
         warp.timeline.reporter.describe(writer.site));
  };
  if (layout.padded && shape.isPacked)
    mismatch("packed 4-bit values are read, but the tensor map padded them");
  if (!layout.swizzleSpan) {
    if (span)
      warp.warn(
          FaultKind::Descriptor,
          "a swizzled matrix was loaded through a tensor map with no swizzle");
    return;
  }
  if (layout.swizzleSpan != span)
    mismatch("the descriptor's swizzle spans ", span,
             " bytes, but the tensor map's spans ", +layout.swizzleSpan);
  if (!shape.transposedBytes &&
      (start - layout.firstLine * 128) % (groupRows * span) >= span)
    mismatch("the matrix starts at ", Hex{start},
             ", which is past the first row of a swizzle pattern");
}

void SharedMatrix::read(Warp &warp, Cta &cta, const Access &access,
                        const Shape &shape, uint8_t *rows) const {
  if (span && !shape.transposedBytes) {
    if (start % span + shape.rowBytes > span)
      fail(FaultKind::Descriptor, "the matrix at ", Hex{start},
           " runs past the end of its ", span, "-byte swizzle row");
    if (shape.rows > groupRows && strideOffset % (groupRows * span))
      fail(FaultKind::Descriptor, "the stride offset ", strideOffset,
           " is not a multiple of the ", groupRows * span,
           "-byte swizzle pattern");
  }
  if (shape.rows * shape.transposedBytes % chunkBytes)
    fail(FaultKind::Descriptor,
         "an MN-major matrix must have a multiple of 16 bytes along M or N");

  std::array<uint32_t, 512> storage;
  std::span addresses(storage.data(), shape.rows * shape.rowBytes / chunkBytes);
  listChunks(shape, addresses);
  auto [lowest, highest] = std::ranges::minmax(addresses);
  resolveShared(cta, lowest, highest - lowest + chunkBytes);

  Accessor accessor(warp, access);
  RaceCheck &check = accessor.shared();
  for (uint32_t address : addresses)
    check.touch(cta.sharedShadow, address, chunkBytes);
  accessor.checkInitialized();
  for (Stamp writer : check.writers)
    checkLayout(warp, shape, check.history[writer]);

  uint32_t size = shape.transposedBytes, element = 0;
  for (uint32_t address : addresses) {
    const std::byte *chunk = &cta.shared[address];
    if (!size) {
      std::memcpy(rows, chunk, chunkBytes);
      rows += chunkBytes;
      continue;
    }
    for (uint32_t byte = 0; byte < chunkBytes; byte += size, ++element)
      std::memcpy(rows + element % shape.rows * shape.rowBytes +
                      element / shape.rows * size,
                  chunk + byte, size);
  }
}

} // namespace nvfp4::sim
