//===- OutlineConversions.cpp - Give conversions their kernels ------------===//

#include "nvfp4/Dialect/NVFP4/Conversions.h"
#include "nvfp4/Transforms/KernelBuilder.h"
#include "nvfp4/Transforms/KernelModule.h"
#include "nvfp4/Transforms/Passes.h"
#include "nvfp4/Transforms/Selection.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_OUTLINECONVERSIONSPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

static constexpr int64_t kWarps = 8;
static constexpr int64_t kThreads = kWarps * kWarpSize;

/// A kernel sees narrow floats as the bytes that hold them.
static Type getOperandType(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  if (type.getElementTypeBitWidth() > 8)
    return type;
  return type.clone(IntegerType::get(type.getContext(), 8));
}

/// Returns a block of the output with about one element for each thread.
static SmallVector<int64_t> getTile(ShapedType out) {
  SmallVector<int64_t> tile(out.getShape());
  int64_t threads = kThreads;
  for (int64_t &size : llvm::reverse(tile)) {
    size = ShapedType::isDynamic(size) ? threads
                                       : std::clamp<int64_t>(size, 1, threads);
    threads /= size;
  }
  return tile;
}

namespace {
/// Builds a kernel whose threads take the output's elements in turn.
class ConversionKernelBuilder : public ElementReader {
public:
  ConversionKernelBuilder(KernelOp kernel, ConversionOpInterface op)
      : b(kernel), kernel(kernel), op(op) {
    b.setInsertionPointToStart(kernel.getBody());
  }

  void build(ArrayRef<Value> buffers) {
    b.role("convert", 0, kWarps, [&] {
      for (auto [buffer, operand] :
           llvm::zip_equal(buffers, b.getOperands(kernel, b.index(0))))
        operands[buffer] = operand;
      buildLoop(operands[op.getOut()]);
    });
  }

  Value readByte(Value input, ValueRange indices) override {
    return LLVM::LoadOp::create(b, b.getI8Type(),
                                b.elementPointer(operands[input], indices));
  }

  Value getSize(Value input, int64_t dim) override {
    return b.dim(operands[input], dim);
  }

private:
  /// Each size fits in an `index`, but their product needs 64 bits.
  void buildLoop(Value out) {
    SmallVector<Value> sizes;
    Int count = b.constant(b.getI64Type(), 1);
    for (int64_t dim = 0; dim < cast<MemRefType>(out.getType()).getRank();
         ++dim)
      count = count * sizes.emplace_back(b.dim(out, dim).toInteger(64));
    Int first = (b.blockId() * kThreads).toInteger(64);
    first = first + b.threadId().toInteger(64);
    Int step = (b.gridSize() * kThreads).toInteger(64);
    auto loop = scf::ForOp::create(b, first, count, step);
    b.setInsertionPointToStart(loop.getBody());

    SmallVector<Value> indices(sizes.size());
    Int rest = b.wrap(loop.getInductionVar());
    for (size_t dim = sizes.size() - 1; dim > 0; --dim) {
      indices[dim] = toIndex(rest % sizes[dim]);
      rest = rest / sizes[dim];
    }
    indices[0] = toIndex(rest);
    Value element = toStorage(op.buildElement(b, indices, *this));
    LLVM::StoreOp::create(b, element, b.elementPointer(out, indices));
  }

  Value toIndex(Value integer) {
    return arith::IndexCastUIOp::create(b, b.getIndexType(), integer);
  }

  Value toStorage(Value element) {
    unsigned bits = element.getType().getIntOrFloatBitWidth();
    if (bits > 8)
      return element;
    element = b.createOrFold<arith::BitcastOp>(b.getIntegerType(bits), element);
    return bits == 8 ? element
                     : arith::ExtUIOp::create(b, b.getI8Type(), element);
  }

  KernelBuilder b;
  KernelOp kernel;
  ConversionOpInterface op;
  /// What stands for each of the op's buffers in the kernel.
  DenseMap<Value, Value> operands;
};

struct OutlineConversionsPass
    : nvfp4::impl::OutlineConversionsPassBase<OutlineConversionsPass> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<ConversionOpInterface> ops =
        collect<ConversionOpInterface>(getOperation());
    if (ops.empty())
      return;
    const Target *gpu = selectTarget(getOperation(), target);
    KernelModule kernels(getOperation());
    if (!gpu || !llvm::all_of(ops, [&](ConversionOpInterface op) {
          return succeeded(kernels.verifyCanLaunch(op)) &&
                 succeeded(outline(op, Schedule(*gpu), kernels));
        }))
      signalPassFailure();
  }

  static LogicalResult outline(ConversionOpInterface op,
                               const Schedule &schedule,
                               KernelModule &kernels) {
    SmallVector<Value> buffers;
    for (const ConversionShapes::Operand &operand : op.getShapes().operands) {
      auto type = dyn_cast<MemRefType>(operand.value.getType());
      if (!type || !type.isStrided())
        return op.emitOpError() << "expected " << operand.name
                                << " to be a strided memref, but got "
                                << operand.value.getType();
      buffers.push_back(operand.value);
    }

    OwningOpRef<KernelOp> kernel = createKernel(
        op, schedule, llvm::map_to_vector(buffers, getOperandType));
    kernel->setTile(getTile(cast<ShapedType>(op.getOut().getType())));
    ConversionKernelBuilder(*kernel, op).build(buffers);
    FailureOr<SymbolRefAttr> symbol = kernels.insert(std::move(kernel));
    if (failed(symbol))
      return failure();

    KernelBuilder b(op);
    LaunchOp::create(b, *symbol, buffers, op.getStream(),
                     /*workspace=*/Value());
    op.erase();
    return success();
  }
};
} // namespace
