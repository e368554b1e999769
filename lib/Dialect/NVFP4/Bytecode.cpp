//===- Bytecode.cpp - The version of the dialect's bytecode ---------------===//

#include "Bytecode.h"

using namespace mlir;
using namespace mlir::nvfp4;

/// Goes up whenever an op or an attribute can say something new.
static constexpr uint64_t kVersion = 3;
/// That of the first release.
static constexpr uint64_t kOldestVersion = 2;

static void refuse(DialectBytecodeReader &reader, uint64_t version) {
  reader.emitError() << "this bytecode has version " << version
                     << " of the nvfp4 dialect, but this nvfp4 reads versions "
                     << kOldestVersion << " to " << kVersion;
}

void BytecodeVersioning::writeVersion(DialectBytecodeWriter &writer) const {
  writer.writeVarInt(kVersion);
}

std::unique_ptr<DialectVersion>
BytecodeVersioning::readVersion(DialectBytecodeReader &reader) const {
  uint64_t version = 0;
  if (failed(reader.readVarInt(version)))
    return nullptr;
  if (kOldestVersion <= version && version <= kVersion)
    return std::make_unique<DialectVersion>();
  refuse(reader, version);
  return nullptr;
}

LogicalResult nvfp4::verifyHasVersion(DialectBytecodeReader &reader) {
  if (succeeded(reader.getDialectVersion<NVFP4Dialect>()))
    return success();
  refuse(reader, 0);
  return failure();
}
