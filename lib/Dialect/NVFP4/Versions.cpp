//===- Versions.cpp - Reads what older releases stored --------------------===//

#include "Versions.h"
#include "nvfp4/Dialect/NVFP4/Conversions.h"

#include "mlir/Bytecode/Encoding.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::nvfp4;

/// Goes up whenever an op or an attribute can say something new. Bytecode that
/// has no version is of version 0.
static constexpr uint64_t kVersion = 3;

void BytecodeVersioning::writeVersion(DialectBytecodeWriter &writer) const {
  writer.writeVarInt(kVersion);
}

std::unique_ptr<DialectVersion>
BytecodeVersioning::readVersion(DialectBytecodeReader &reader) const {
  uint64_t version = 0;
  if (failed(reader.readVarInt(version)))
    return nullptr;
  if (version <= kVersion)
    return std::make_unique<DialectVersion>();
  reader.emitError() << "this bytecode has version " << version
                     << " of the nvfp4 dialect, but this nvfp4 reads up to "
                        "version "
                     << kVersion;
  return nullptr;
}

/// In version 0 only the matmuls had properties, in ODS's own encoding.
static Attribute readUnversionedProperties(DialectBytecodeReader &reader) {
  Builder builder(reader.getContext());
  bool isSparse =
      reader.getBytecodeVersion() >= bytecode::kNativePropertiesODSSegmentSize;
  Attribute segments;
  Attribute schedule;
  if ((!isSparse && failed(reader.readAttribute(segments))) ||
      failed(reader.readOptionalAttribute(schedule)))
    return nullptr;
  if (isSparse) {
    // A gated matmul had the most.
    std::array<int32_t, 9> sizes = {};
    if (failed(reader.readSparseArray(MutableArrayRef<int32_t>(sizes))))
      return nullptr;
    segments = builder.getDenseI32ArrayAttr(sizes);
  }
  NamedAttrList properties;
  properties.append("operandSegmentSizes", segments);
  if (schedule)
    properties.append("schedule", schedule);
  return properties.getDictionary(builder.getContext());
}

Attribute nvfp4::readPropertyDictionary(DialectBytecodeReader &reader) {
  if (failed(reader.getDialectVersion<NVFP4Dialect>()))
    return readUnversionedProperties(reader);
  Attribute dictionary;
  return succeeded(reader.readAttribute(dictionary)) ? dictionary : nullptr;
}

void nvfp4::inferDequantizeSegments(Operation *op) {
  auto &sizes = cast<DequantizeOp>(op).getProperties().operandSegmentSizes;
  if (llvm::all_of(sizes, [](int32_t size) { return size == 0; }))
    sizes = {/*values=*/1,
             /*scales=*/1,
             /*multiplier=*/0,
             /*divisor=*/0,
             /*out=*/1,
             /*stream=*/op->getNumOperands() > 3};
}
