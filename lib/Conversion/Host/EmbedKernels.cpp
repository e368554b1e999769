//===- EmbedKernels.cpp - Turns compiled kernels into data ----------------===//

#include "HostBuilder.h"
#include "nvfp4/Conversion/Host/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_EMBEDKERNELS
#include "nvfp4/Conversion/Host/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;

/// Gives the declaration of an `abi::Image` its value.
static LogicalResult defineImage(HostBuilder &builder, LLVM::GlobalOp image,
                                 gpu::BinaryOp binary) {
  StringRef chip, machineCode, ptx;
  for (auto object : binary.getObjects().getAsRange<gpu::ObjectAttr>()) {
    auto target = dyn_cast<NVVM::NVVMTargetAttr>(object.getTarget());
    if (!target || (!chip.empty() && chip != target.getChip()))
      return emitError(binary.getLoc(), "expected objects for one NVVM target");
    if (object.getFormat() == gpu::CompilationTarget::Offload)
      return emitError(binary.getLoc(),
                       "expected objects of format isa, bin or "
                       "fatbin, but got LLVM bitcode");
    chip = target.getChip();
    bool isText = object.getFormat() == gpu::CompilationTarget::Assembly;
    (isText ? ptx : machineCode) = object.getObject().getValue();
  }

  builder.setLoc(image.getLoc());
  builder.createBlock(&image.getInitializerRegion());
  auto data = [&](StringRef name, StringRef bytes) {
    return bytes.empty() ? builder.null() : builder.constantBytes(name, bytes);
  };
  Value members[] = {builder.null(), data("nvfp4.target", chip),
                     data("nvfp4.binary", machineCode), data("nvfp4.ptx", ptx)};
  Value value = LLVM::ZeroOp::create(builder, image.getType());
  for (auto [index, member] : llvm::enumerate(members))
    value = LLVM::InsertValueOp::create(builder, value, member, int64_t(index));
  LLVM::ReturnOp::create(builder, value);
  image.setLinkage(LLVM::Linkage::Internal);
  image->removeAttr(kKernelsAttrName);
  return success();
}

namespace {
struct EmbedKernels : nvfp4::impl::EmbedKernelsBase<EmbedKernels> {
  void runOnOperation() override {
    HostBuilder builder(getOperation());
    for (auto image :
         llvm::to_vector(getOperation().getOps<LLVM::GlobalOp>())) {
      auto name = image->getAttrOfType<FlatSymbolRefAttr>(kKernelsAttrName);
      if (!name)
        continue;
      auto binary = builder.getSymbols().lookup<gpu::BinaryOp>(name.getAttr());
      if (!binary) {
        emitError(image.getLoc())
            << "expected " << name << " to be a "
            << "gpu.binary; run --gpu-module-to-binary first";
        return signalPassFailure();
      }
      if (failed(defineImage(builder, image, binary)))
        return signalPassFailure();
      builder.getSymbols().erase(binary);
    }
  }
};
} // namespace
