//===- ConvertHostToRuntime.cpp - Turns our host ops into calls -----------===//

#include "HostBuilder.h"
#include "Tables.h"
#include "nvfp4/Conversion/Host/Passes.h"
#include "nvfp4/Runtime/ABI.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cstddef>

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_CONVERTHOSTTORUNTIME
#include "nvfp4/Conversion/Host/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

/// Buffers from an op's own workspace stay taken until the launch that names
/// it. Returns the last op before `op` whose buffers are still taken, or null.
static Operation *findTakenScratch(ScratchOp op) {
  auto endsUse = [&](LaunchOp launch) {
    return launch.getWorkspace() == op.getWorkspace() ? WalkResult::interrupt()
                                                      : WalkResult::advance();
  };
  for (Operation *scope = op; !scope->hasTrait<OpTrait::IsIsolatedFromAbove>();
       scope = scope->getParentOp()) {
    for (Operation *before = scope->getPrevNode(); before;
         before = before->getPrevNode()) {
      if (auto scratch = dyn_cast<ScratchOp>(before);
          scratch && scratch.getWorkspace() == op.getWorkspace())
        return before;
      if (before->walk(endsUse).wasInterrupted())
        return nullptr;
    }
  }
  return nullptr;
}

namespace {
class Converter {
public:
  explicit Converter(ModuleOp module) : builder(module) {}

  /// Builds what replaces `op`. That may be in a loop, so the arrays that it
  /// puts on the stack are freed after it.
  LogicalResult buildCalls(Operation *op) {
    builder.setLoc(op->getLoc());
    builder.setInsertionPoint(op);
    Value stack = LLVM::StackSaveOp::create(builder, builder.getPointerType());
    if (failed(TypeSwitch<Operation *, LogicalResult>(op)
                   .Case<CheckOp, LaunchOp, ScratchOp>(
                       [&](auto ours) { return convert(ours); })))
      return failure();
    LLVM::StackRestoreOp::create(builder, stack);
    return success();
  }

private:
  LogicalResult convert(CheckOp op) {
    FailureOr<Table> table = getCheckTable(op);
    FailureOr<Value> operands =
        listOperands(op, op.getBuffers(), op.getRules().size());
    if (failed(table) || failed(operands))
      return failure();
    builder.callRuntime(
        "nvfp4_rt_check",
        {builder.constantTable("nvfp4.check", *table),
         builder.constantBytes("nvfp4.names", getCheckNames(op)), *operands});
    return success();
  }

  LogicalResult convert(LaunchOp op) {
    auto kernel = symbols.lookupNearestSymbolFrom<KernelOp>(op, op.getKernel());
    StringAttr &global = kernels[kernel];
    if (!global) {
      FailureOr<Table> table = getKernelTable(kernel);
      if (failed(table))
        return failure();
      global = builder.addMutableTable("nvfp4.kernel", *table);
    }
    FailureOr<Value> operands =
        listOperands(op, op.getBuffers(), kernel.getOperandTypes().size());
    if (failed(operands))
      return failure();
    builder.callRuntime(
        "nvfp4_rt_launch",
        {getImage(op.getKernel().getRootReference()), builder.addressOf(global),
         builder.constantBytes("nvfp4.name", kernel.getSymName()), *operands,
         op.getStream() ? builder.stackArray(op.getStream()) : builder.null()});
    return success();
  }

  LogicalResult convert(ScratchOp op) {
    Value workspace = builder.null();
    if (Value own = op.getWorkspace()) {
      Operation *taken = findTakenScratch(op);
      workspace = builder.stackArray(
          {builder.getAddress(own),
           toWord(memref::DimOp::create(builder, own, 0)),
           taken ? usedBytes.lookup(taken) : builder.word(0)});
    }

    auto nextSize = op.getSizes().begin();
    for (Value buffer : op.getBuffers()) {
      auto type = cast<MemRefType>(buffer.getType());
      SmallVector<Value> dynamic, shape{builder.word(getElementBytes(type))};
      for (int64_t size : type.getShape())
        shape.push_back(ShapedType::isDynamic(size)
                            ? dynamic.emplace_back(toWord(*nextSize++))
                            : builder.word(size));
      Value sizes = builder.stackArray(shape);
      Value rank = builder.word(type.getRank());
      Value pointer = op.getBorrowed()
                          ? borrow(sizes, rank, dynamic)
                          : builder.callRuntime("nvfp4_rt_allocate",
                                                {workspace, sizes, rank},
                                                builder.getPointerType());
      FailureOr<Value> memref = builder.makeMemRef(type, pointer, dynamic);
      if (failed(memref))
        return failure();
      buffer.replaceAllUsesWith(*memref);
    }
    if (op.getWorkspace()) {
      Value used = LLVM::GEPOp::create(
          builder, builder.getPointerType(), builder.getI8Type(), workspace,
          ArrayRef<LLVM::GEPArg>{offsetof(nvfp4rt::abi::Workspace, used)});
      usedBytes[op] = LLVM::LoadOp::create(builder, builder.getI64Type(), used);
    }
    return success();
  }

  /// Returns the buffer's address, and zeroes its `dynamic` sizes if that is
  /// null.
  Value borrow(Value shape, Value rank, MutableArrayRef<Value> dynamic) {
    Value pointer = builder.callRuntime("nvfp4_rt_borrow", {shape, rank},
                                        builder.getPointerType());
    Value isRefused = LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::eq,
                                           pointer, builder.null());
    for (Value &size : dynamic)
      size = LLVM::SelectOp::create(builder, isRefused, builder.word(0), size);
    return pointer;
  }

  Value toWord(Value index) {
    return builder.castInteger(index, builder.getI64Type());
  }

  /// Builds an `abi::Operands`, of problems with `each` operands.
  FailureOr<Value> listOperands(Operation *op, ValueRange buffers,
                                size_t each) {
    FailureOr<Table> types = getTypeTable(op, buffers.getTypes());
    if (failed(types))
      return failure();
    SmallVector<Value> values;
    for (Value buffer : buffers) {
      values.push_back(builder.getAddress(buffer));
      appendDynamicLayout(buffer, values);
    }
    return builder.stackArray({builder.word(buffers.size() / each),
                               builder.constantTable("nvfp4.types", *types),
                               builder.stackArray(values)});
  }

  void appendDynamicLayout(Value buffer, SmallVectorImpl<Value> &values) {
    auto type = cast<MemRefType>(buffer.getType());
    SmallVector<int64_t> layout(type.getShape());
    layout.append(type.getStridesAndOffset().first);
    if (ShapedType::isStaticShape(layout))
      return;
    auto metadata = memref::ExtractStridedMetadataOp::create(builder, buffer);
    for (auto [known, value] :
         llvm::zip(layout, metadata.getResults().take_back(layout.size())))
      if (ShapedType::isDynamic(known))
        values.push_back(toWord(value));
  }

  /// The address of the `abi::Image` of a `gpu.module`.
  Value getImage(StringAttr kernelModule) {
    StringAttr &name = images[kernelModule];
    if (!name) {
      OpBuilder detached(builder.getContext());
      auto type = LLVM::LLVMArrayType::get(builder.getPointerType(),
                                           sizeof(nvfp4rt::abi::Image) /
                                               sizeof(void *));
      auto image = LLVM::GlobalOp::create(
          detached, builder.getLoc(), type, /*isConstant=*/false,
          LLVM::Linkage::External, kImageSymbol, Attribute());
      image->setAttr(kKernelsAttrName, FlatSymbolRefAttr::get(kernelModule));
      name = builder.addGlobal(image);
    }
    return builder.addressOf(name);
  }

  HostBuilder builder;
  SymbolTableCollection symbols;
  DenseMap<Operation *, StringAttr> kernels;
  DenseMap<StringAttr, StringAttr> images;
  /// How much of its own workspace is taken after each `nvtile.scratch`.
  DenseMap<Operation *, Value> usedBytes;
};

struct ConvertHostToRuntime
    : nvfp4::impl::ConvertHostToRuntimeBase<ConvertHostToRuntime> {
  void runOnOperation() override {
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      if (isa<CheckOp, LaunchOp, ScratchOp>(op))
        ops.push_back(op);
    });
    Converter converter(getOperation());
    for (Operation *op : ops)
      if (failed(converter.buildCalls(op)))
        return signalPassFailure();
    for (Operation *op : ops)
      op->erase();
  }
};
} // namespace
