//===- WgmmaPatterns.cpp - From Hopper's ops to NVVM ----------------------===//

#include "Emitter.h"
#include "MachinePatterns.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlir::nvfp4::nvtile {

/// Returns the registers that hold a vector.
static SmallVector<Value> toRegisters(Emitter &e, Value vector) {
  auto type = cast<VectorType>(vector.getType());
  if (type.getElementTypeBitWidth() == 16)
    vector = e.create<LLVM::BitcastOp>(
        VectorType::get(type.getNumElements() / 2, e.i32()), vector);
  return e.create<vector::ToElementsOp>(vector).getElements();
}

static Value fromRegisters(Emitter &e, Type type, ValueRange registers) {
  Value vector = e.create<vector::FromElementsOp>(
      VectorType::get(registers.size(), registers[0].getType()), registers);
  return vector.getType() == type ? vector
                                  : e.create<LLVM::BitcastOp>(type, vector);
}

/// Emits `text`, which updates the first operands in place: those that hold
/// `vector`. Returns the updated vector.
static Value emitUpdate(Emitter &e, StringRef text, Value vector,
                        ValueRange inputs = {},
                        StringRef inputConstraints = {}) {
  SmallVector<Value> operands = toRegisters(e, vector);
  size_t count = operands.size();
  Type type = operands[0].getType();
  SmallVector<std::string> constraints(count, type.isF32() ? "=f" : "=r");
  if (!inputs.empty())
    constraints.push_back(inputConstraints.str());
  for (size_t index : llvm::seq(count))
    constraints.push_back(std::to_string(index));
  operands.insert(operands.begin(), inputs.begin(), inputs.end());

  Value results = e.inlinePtx(
      LLVM::LLVMStructType::getLiteral(type.getContext(),
                                       SmallVector<Type>(count, type)),
      text, llvm::join(constraints, ","), operands, /*hasSideEffects=*/true);
  return fromRegisters(
      e, vector.getType(),
      llvm::map_to_vector(
          llvm::seq<int64_t>(count), [&](int64_t index) -> Value {
            return e.create<LLVM::ExtractValueOp>(results, index);
          }));
}

static Value emit(Emitter &e, PinOp, PinOp::Adaptor in) {
  return emitUpdate(e, "", in.getValue());
}

static void emit(Emitter &e, StoreMatricesOp, StoreMatricesOp::Adaptor in) {
  e.create<NVVM::StMatrixOp>(
      e.pointer(in.getAddress()), toRegisters(e, in.getValue()),
      NVVM::MMALayout::row, e.rewriter.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
      NVVM::LdStMatrixEltType::B16);
}

/// `nvvm.wgmma.mma_async` cannot take its left operand from registers.
static Value emit(Emitter &e, WgmmaOp op, WgmmaOp::Adaptor in) {
  auto list = [](int64_t begin, int64_t end) {
    return llvm::join(
        llvm::map_range(llvm::seq(begin, end),
                        [](int64_t i) { return "$" + std::to_string(i); }),
        ", ");
  };
  int64_t size = op.getType().getNumElements();
  SmallVector<Value> inputs = toRegisters(e, in.getLhs());
  inputs.push_back(in.getRhs());
  std::string text =
      llvm::formatv("wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} "
                    "{{{2}}, {{{3}}, ${4}, 1, 1, 1, 0;",
                    2 * size, op.getLhs().getType().getElementType(),
                    list(0, size), list(size, size + 4), size + 4);
  return emitUpdate(e, text, in.getAcc(), inputs, "r,r,r,r,l");
}

static void emit(Emitter &e, WgmmaCommitOp op, WgmmaCommitOp::Adaptor) {
  e.create<NVVM::WgmmaGroupSyncAlignedOp>();
  e.create<NVVM::WgmmaWaitGroupSyncOp>(op.getPending());
}

static void emit(Emitter &e, SetRegistersOp op, SetRegistersOp::Adaptor) {
  e.create<NVVM::SetMaxRegisterOp>(
      op.getCount(), op.getGrow() ? NVVM::SetMaxRegisterAction::increase
                                  : NVVM::SetMaxRegisterAction::decrease);
}

static Value emit(Emitter &e, UnpackScalesOp op, UnpackScalesOp::Adaptor in) {
  Value bytes = e.create<LLVM::BitcastOp>(
      VectorType::get(2, e.rewriter.getI8Type()), in.getBytes());
  return e.create<NVVM::ConvertF8x2ToF16x2Op>(
      op.getType(), bytes, /*relu=*/false,
      e.rewriter.getType<Float8E4M3FNType>());
}

/// In `f16`, sign and magnitude lie in one byte, so they are placed for four
/// values at a time: 11 instructions a word.
static SmallVector<Value> unpackToF16(Emitter &e, Value word) {
  auto shiftLeft = [&](Value x, int by) -> Value {
    return e.create<LLVM::ShlOp>(x, e.constant(32, by));
  };
  // LLVM would spread a bitwise selection over its users.
  auto joinSigns = [&](Value signs, Value magnitudes) {
    return e.inlinePtx(e.i32(), "lop3.b32 $0, $1, $2, 0x80808080, 0xE4;",
                       "=r,r,r", {signs, magnitudes});
  };
  Value even = joinSigns(shiftLeft(word, 4), shiftLeft(word, 1));
  Value odd = joinSigns(word, e.create<LLVM::LShrOp>(word, e.constant(32, 3)));
  return llvm::map_to_vector(
      ArrayRef{shiftLeft(even, 8), shiftLeft(odd, 8), even, odd},
      [&](Value bytes) -> Value {
        return e.create<LLVM::AndOp>(bytes, e.constant(32, 0x8E008E00));
      });
}

/// In `bf16` they lie far enough apart for one multiplication to place both.
static SmallVector<Value> unpackToBF16(Emitter &e, Value word) {
  SmallVector<Value> pairs;
  for (Value bytes :
       {word, Value(e.create<LLVM::LShrOp>(word, e.constant(32, 8)))}) {
    for (int shift : {0, 4}) {
      Value nibbles =
          e.create<LLVM::AndOp>(bytes, e.constant(32, 0x000F000F << shift));
      Value copies =
          e.create<LLVM::MulOp>(nibbles, e.constant(32, 0x1040 >> shift));
      pairs.push_back(
          e.create<LLVM::AndOp>(copies, e.constant(32, 0x81C081C0)));
    }
  }
  return pairs;
}

static Value emit(Emitter &e, UnpackValuesOp op, UnpackValuesOp::Adaptor in) {
  bool isF16 = op.getType().getElementType().isF16();
  return fromRegisters(e, op.getType(),
                       (isF16 ? unpackToF16 : unpackToBF16)(e, in.getWord()));
}

} // namespace mlir::nvfp4::nvtile

void nvfp4::populateWgmmaToNVVMPatterns(const TypeConverter &converter,
                                        RewritePatternSet &patterns) {
  using namespace nvtile;
  addPatterns<PinOp, StoreMatricesOp, WgmmaOp, WgmmaCommitOp, SetRegistersOp,
              UnpackScalesOp, UnpackValuesOp>(converter, patterns);
}
