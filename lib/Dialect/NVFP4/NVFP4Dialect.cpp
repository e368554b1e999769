//===- NVFP4Dialect.cpp - The dialect and its attributes ------------------===//

#include "Bytecode.h"
#include "nvfp4/Dialect/NVFP4/Conversions.h"
#include "nvfp4/Dialect/NVFP4/NVFP4.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nvfp4;

#include "nvfp4/Dialect/NVFP4/NVFP4Dialect.cpp.inc"
#include "nvfp4/Dialect/NVFP4/NVFP4Enums.cpp.inc"
#include "nvfp4/Dialect/NVFP4/NVFP4Interfaces.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "nvfp4/Dialect/NVFP4/NVFP4Attributes.cpp.inc"

namespace {
/// Prints schedules once, at the top of the file.
struct ScheduleAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attr, raw_ostream &os) const override {
    if (!isa<ScheduleAttr>(attr))
      return AliasResult::NoAlias;
    os << "schedule";
    return AliasResult::OverridableAlias;
  }
};

struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void NVFP4Dialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "nvfp4/Dialect/NVFP4/NVFP4Attributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "nvfp4/Dialect/NVFP4/NVFP4Ops.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "nvfp4/Dialect/NVFP4/ConversionOps.cpp.inc"
      >();
  addInterfaces<BytecodeVersioning, Inliner, ScheduleAliases>();
}

bool Schedule::operator==(const Schedule &other) const {
  bool equal = targetName == other.targetName;
  forEachField(
      [&](StringRef, auto member) { equal &= this->*member == other.*member; });
  return equal;
}

llvm::hash_code nvfp4::hash_value(const Schedule &schedule) {
  return llvm::hash_combine(schedule.targetName, ArrayRef(*schedule.tile),
                            *schedule.stages, schedule.getClusterSize(),
                            *schedule.ctas);
}
