//===- Move.cpp - The mov instruction -------------------------------------===//

#include "Arithmetic/Lanewise.h"

using namespace nvfp4::sim;

/// The registers that hold an operand: both halves of a `.b128` one.
static std::vector<Reg> pieces(std::vector<Reg> regs, Type type) {
  if (regs.size() == 1 && type.bits == 128)
    regs.push_back(regs[0].high());
  return regs;
}

/// Joins the sources, lowest first, and splits the value among the results.
static Handler decodeMove(Decoder &decoder) {
  Type type = decoder.takeType();
  std::vector<Reg> results = pieces(decoder.dests(0), type);
  std::vector<Reg> sources = pieces(decoder.sources(1, type), type);
  if (results.size() == 1 && sources.size() == 1)
    return lanewise([](uint64_t a) { return a; }, results[0], sources[0]);
  if (results.empty() || sources.empty() || type.bits % results.size() ||
      type.bits % sources.size())
    decoder.unsupported("the elements do not fill the type");

  unsigned sourceBits = type.bits / sources.size();
  unsigned resultBits = type.bits / results.size();
  return [=](Registers &regs) {
    for (unsigned lane : lanesOf(regs.active)) {
      unsigned __int128 value = 0;
      for (size_t i = sources.size(); i-- > 0;)
        value = value << sourceBits |
                (regs.read(sources[i])[lane] & lowMask(sourceBits));
      for (Reg result : results) {
        regs.write(result)[lane] = value;
        value >>= resultBits;
      }
    }
  };
}

void nvfp4::sim::addMoveFamily(FamilyTable &table) {
  table["mov"] = decodeMove;
}
