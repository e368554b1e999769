//===- MmaDescriptor.cpp - The instruction descriptor of tcgen05.mma ------===//

#include "Instructions/MmaDescriptor.h"

#include "Support/Fault.h"

#include <optional>

namespace nvfp4::sim {
namespace {

struct Bits {
  unsigned field(unsigned first, unsigned width = 1) const {
    return value >> first & ((1U << width) - 1);
  }

  template <typename... Parts>
  void require(bool condition, const Parts &...why) const {
    if (!condition)
      fail(FaultKind::Descriptor, "the instruction descriptor ", Hex{value},
           " is not valid: ", why...);
  }

  uint32_t value;
};

} // namespace

static std::optional<MmaElement> findElement(MmaForm::Kind kind,
                                             unsigned code) {
  using enum MmaElement;
  using Codes = std::optional<MmaElement>[8];
  static constexpr Codes narrow = {E4M3, E5M2, {}, E2M3, E3M2, E2M1},
                         half = {F16, BF16}, tf32 = {{}, {}, TF32},
                         bytes = {U8, S8}, packed = {{}, PackedE2M1};
  static constexpr const Codes *byKind[] = {&half,   &tf32,   &narrow, &bytes,
                                            &narrow, &packed, &packed};
  return (*byKind[kind])[code];
}

/// `which` is 0 for A and 1 for B.
static MmaDescriptor::Operand decodeOperand(Bits bits, const MmaForm &form,
                                            unsigned which) {
  using enum MmaElement;
  char name = 'A' + which;
  unsigned code = bits.field(7 + 3 * which, 3);
  std::optional<MmaElement> element = findElement(form.kind, code);
  bits.require(element.has_value(), "type ", code, " of ", name,
               " does not exist for this kind");
  MmaDescriptor::Operand operand = {*element, bits.field(13 + which) != 0};
  if (bits.field(15 + which)) {
    bits.require(*element < E2M3 || *element > PackedE2M1, name,
                 " has 4-bit or 6-bit values, so it must be K-major");
    operand.transposedBytes = *element == TF32 ? 4 : *element <= BF16 ? 2 : 1;
  }
  if (form.isScaled()) {
    operand.scaleId = bits.field(which ? 4 : 29, 2);
    bits.require(operand.scaleId % form.scalesPerRow == 0, "the scale id of ",
                 name, " is ", operand.scaleId, ", but must be a multiple of ",
                 form.scalesPerRow);
  }
  return operand;
}

static MmaAccumulator decodeAccumulator(Bits bits, MmaForm::Kind kind) {
  unsigned code = bits.field(4, 2);
  bits.require(kind == MmaForm::I8
                   ? code == 2
                   : code == 1 || (code == 0 && kind != MmaForm::TF32),
               "type ", code, " of D does not exist for this kind");
  if (kind == MmaForm::I8)
    return bits.field(3) ? MmaAccumulator::SaturatedS32 : MmaAccumulator::S32;
  return code ? MmaAccumulator::F32 : MmaAccumulator::F16;
}

MmaDescriptor::MmaDescriptor(uint32_t value, const MmaForm &form) {
  Bits bits = {value};
  uint32_t reserved = form.isScaled() ? 0x0700004B : 0x20800040;
  bits.require(!(value & reserved), "a reserved bit is set");
  bits.require(!bits.field(2),
               "it asks for sparsity, but the instruction is dense");
  bits.require(
      !form.isScaled() || !bits.field(31),
      "it asks for K = 96, which sm_100a lacks and which is not simulated");

  m = bits.field(24, 5) << 4;
  n = bits.field(17, 6) << 3;
  unsigned fullM = 128 * form.ctaGroup, stepN = 8 * form.ctaGroup;
  bits.require(m == fullM ||
                   (m == fullM / 2 && (form.ctaGroup == 2 || !form.isScaled())),
               "M = ", m, " is not possible with cta_group::", form.ctaGroup);
  bits.require(n > 0 && n <= mmaMaxColumns && n % stepN == 0, "N is ", n,
               ", but must be a multiple of ", stepN, " up to 256");
  a = decodeOperand(bits, form, 0);
  b = decodeOperand(bits, form, 1);
  if (!form.isScaled()) {
    accumulator = decodeAccumulator(bits, form.kind);
    return;
  }
  scale = bits.field(23) ? MmaScale::UE8M0 : MmaScale::UE4M3;
  bits.require(scale == MmaScale::UE8M0 || form.scalesPerRow == 4,
               "ue4m3 scales need blocks of 16");
}

} // namespace nvfp4::sim
