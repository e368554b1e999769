//===- NpyFuzzer.cpp - Reads .npy files, and writes them again ------------===//

#include "Npy.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::nvfp4;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static MLIRContext context(MLIRContext::Threading::DISABLED);
  std::optional<NpyArray> file = llvm::expectedToOptional(
      NpyArray::parse({reinterpret_cast<const char *>(data), size}));
  if (!file)
    return 0;
  Builder builder(&context);
  for (Type element : std::initializer_list<Type>{
           builder.getI8Type(), builder.getBF16Type(), builder.getF32Type()}) {
    SmallVector<int64_t> shape(file->getShape().size(), ShapedType::kDynamic);
    std::optional<HostArray> array = llvm::expectedToOptional(HostArray::create(
        MemRefType::get(shape, element), file->getShape(), 0));
    if (array && !llvm::errorToBool(file->copyTo(*array)) && !element.isBF16())
      llvm::cantFail(NpyArray::parse(formatNpy(*array)).takeError());
  }
  return 0;
}
