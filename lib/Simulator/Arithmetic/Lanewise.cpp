//===- Lanewise.cpp - Instructions that treat each lane alike -------------===//

#include "Arithmetic/Lanewise.h"

namespace nvfp4::sim {

unsigned takeRequired(Decoder &decoder,
                      std::initializer_list<std::string_view> choices) {
  int choice = decoder.takeOneOf(choices);
  if (choice < 0)
    decoder.unsupported(
        concat("it needs a qualifier such as .", *choices.begin()));
  return choice;
}

Type takeIntegerType(Decoder &decoder) {
  Type type = decoder.takeType();
  if (type.kind == Type::Float || type.bits > 64 || type.count > 1)
    decoder.unsupported(concat("it does not take .", type.name));
  return type;
}

void addRegisterFamilies(FamilyTable &table) {
  addBitFamily(table);
  addCompareFamily(table);
  addConvertFamily(table);
  addFloatFamily(table);
  addIntegerFamily(table);
  addMoveFamily(table);
  addWarpFamily(table);
}

} // namespace nvfp4::sim
