//===- MatrixTransfer.cpp - ldmatrix and stmatrix -------------------------===//
//
// Each of the first lanes gives the address of one 16-byte row. The shape
// decides which byte of those rows each byte of each register is.
//
//===----------------------------------------------------------------------===//

#include "Instructions/MachineFamilies.h"

namespace nvfp4::sim {

static constexpr unsigned rowBytes = 16;
static constexpr unsigned registerBytes = 4;

namespace {
enum class Shape {
  Plain,
  Transposed,
  TransposedBytes16x16,
  TransposedBytes16x8
};
} // namespace

/// The position, among all the rows laid end to end, of a register's byte.
static unsigned positionOf(Shape shape, unsigned reg, unsigned lane,
                           unsigned byte) {
  unsigned group = lane / 4, member = lane % 4;
  switch (shape) {
  case Shape::Plain:
    return (reg * 8 + group) * rowBytes + member * 4 + byte;
  case Shape::Transposed:
    return (reg * 8 + member * 2 + byte / 2) * rowBytes + group * 2 + byte % 2;
  case Shape::TransposedBytes16x16:
    return (reg / 2 * 16 + member * 4 + byte) * rowBytes + group + reg % 2 * 8;
  case Shape::TransposedBytes16x8:
    break;
  }
  return (reg * 8 + member * 2 + byte % 2) * rowBytes + group + byte / 2 * 8;
}

static Shape takeShape(Decoder &decoder, bool isStore) {
  if (decoder.take("m8n8")) {
    decoder.require("b16");
    return decoder.take("trans") ? Shape::Transposed : Shape::Plain;
  }
  for (const char *qualifier : {isStore ? "m16n8" : "m16n16", "trans", "b8"})
    decoder.require(qualifier);
  return isStore ? Shape::TransposedBytes16x8 : Shape::TransposedBytes16x16;
}

Handler decodeMatrixTransfer(Decoder &decoder) {
  bool isStore = decoder.opcode() == "stmatrix";
  decoder.requireAligned();
  Shape shape = takeShape(decoder, isStore);
  AddressOperand address = decoder.address(!isStore, decoder.takeSpace());
  std::vector<Reg> regs =
      isStore ? decoder.sources(1, Type::get("b32")) : decoder.dests(0);
  unsigned count = decoder.takeNumber("x", 0) *
                   (shape == Shape::TransposedBytes16x16 ? 2 : 1);
  if (regs.size() != count || count > 4)
    decoder.unsupported("it has the wrong number of registers");

  std::vector<uint16_t> positions(count * warpSize * registerBytes);
  for (unsigned i = 0; i < positions.size(); ++i)
    positions[i] = positionOf(shape, i / registerBytes / warpSize,
                              i / registerBytes % warpSize, i % registerBytes);

  return onWarp([=](Warp &warp) {
    std::array<uint8_t, warpSize * rowBytes> rows;
    Accessor accessor(warp, warp.threadAccess(isStore));
    auto row = [&](unsigned lane) {
      return resolveShared(warp, address, lane, rowBytes, rowBytes);
    };
    for (unsigned lane = 0; !isStore && lane < count * 8; ++lane)
      accessor.read(row(lane), rowBytes, &rows[lane * rowBytes]);
    const uint16_t *position = positions.data();
    for (Reg reg : regs) {
      for (unsigned lane = 0; lane < warpSize; ++lane) {
        uint32_t word = isStore ? warp.read(reg)[lane] : 0;
        for (unsigned shift = 0; shift < 32; shift += 8) {
          if (isStore)
            rows[*position++] = word >> shift;
          else
            word |= uint32_t(rows[*position++]) << shift;
        }
        if (!isStore)
          warp.write(reg)[lane] = word;
      }
    }
    for (unsigned lane = 0; isStore && lane < count * 8; ++lane)
      accessor.write(row(lane), rowBytes, &rows[lane * rowBytes]);
    accessor.checkInitialized();
  });
}

} // namespace nvfp4::sim
