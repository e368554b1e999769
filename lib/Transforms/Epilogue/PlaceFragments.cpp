//===- PlaceFragments.cpp - Keep accumulators in registers ----------------===//

#include "Epilogue.h"
#include "ExchangeFragments.h"
#include "nvfp4/Transforms/Fragments.h"
#include "nvfp4/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_PLACEFRAGMENTSPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

/// Gives every accumulator the type of one thread's part of it.
static void distributeAccumulators(KernelOp kernel) {
  auto distribute = [](Value value) {
    if (auto tile = dyn_cast<RankedTensorType>(value.getType()))
      value.setType(VectorType::get(tile.getNumElements() / kWgmmaThreads,
                                    tile.getElementType()));
  };
  kernel.walk([&](Operation *op) {
    llvm::for_each(op->getResults(), distribute);
    if (auto loop = dyn_cast<scf::ForOp>(op))
      llvm::for_each(loop.getRegionIterArgs(), distribute);
    if (auto zero = dyn_cast<arith::ConstantOp>(op))
      if (auto splat = dyn_cast<SplatElementsAttr>(zero.getValue()))
        zero.setValueAttr(splat.resizeSplat(cast<ShapedType>(zero.getType())));
  });
}

/// In each block of an accumulator's rows, a thread has two columns out of
/// every eight. Its two rows are neighbours in the output, which is transposed.
static ElementLayout getPairLayout(int64_t rows, int64_t columns) {
  ElementLayout layout{
      getFragmentRow, {}, /*run=*/2, /*laneStrides=*/{8, 4, 16}};
  for (int64_t block = 0; block < rows; block += kTileRowUnit)
    for (int64_t eight = 0; eight < columns; eight += 8)
      for (int64_t column : {eight, eight + 1})
        layout.offsets.append({{column, block}, {column, block + 1}});
  return layout;
}

/// Puts a thread's fragments in that order.
static Value orderByPairs(KernelBuilder &b, Value acc) {
  SmallVector<int64_t> mask;
  for (int64_t i = 0; i < cast<VectorType>(acc.getType()).getNumElements();
       i += 4)
    mask.append({i, i + 2, i + 1, i + 3});
  return b.shuffle(acc, acc, mask);
}

/// No MMA runs meanwhile, so a thread whose pairs are all aligned and whole
/// checks that once.
static void storePairs(KernelBuilder &b, TypedValue<MemRefType> dest,
                       ArrayRef<ElementOffset> offsets, Value results,
                       SmallVector<Value> indices) {
  auto forEachPair = [&](function_ref<void(Value, ElementOffset)> body) {
    for (size_t first = 0; first < offsets.size(); first += 2)
      body(b.slice(results, first, 2), offsets[first]);
  };
  size_t rowDim = indices.size() - 2;
  Int row = b.wrap(indices[rowDim]), column = b.wrap(indices.back());
  Value first = b.elementPointer(dest, indices);
  Int stride = b.stride(dest, rowDim);
  int64_t elementBytes = dest.getType().getElementTypeBitWidth() / 8;
  Int address = b.wrap(LLVM::PtrToIntOp::create(b, b.getI64Type(), first));
  Int isAligned =
      (address | stride * elementBytes) % (2 * elementBytes) == int64_t{0};
  Int isWhole = column + offsets.back().column < b.dim(dest, -1);
  b.ifThen(
      isAligned & isWhole,
      [&] {
        Int liveRows = b.dim(dest, rowDim) - row;
        forEachPair([&](Value pair, ElementOffset offset) {
          b.ifThen(liveRows > offset.row, [&] {
            Value distance = stride * offset.row + offset.column;
            LLVM::StoreOp::create(
                b, pair,
                LLVM::GEPOp::create(b, first.getType(),
                                    dest.getType().getElementType(), first,
                                    distance));
          });
        });
      },
      [&] {
        forEachPair([&](Value pair, ElementOffset offset) {
          indices[rowDim] = row + offset.row;
          indices.back() = column + offset.column;
          StoreVectorOp::create(b, pair, dest, indices);
        });
      });
}

/// Applies the epilogue to whole sums, and stores the results.
static void storeFragments(KernelBuilder &b, StoreOp store, int64_t columns) {
  const Schedule &schedule = getSchedule(store);
  Epilogue epilogue(b, store, getPairLayout(schedule.getTileM(), columns));
  SmallVector<Value> sums =
      llvm::map_to_vector(store.getAccs(), [&](Value acc) {
        return orderByPairs(b, restoreDeficit(b, acc));
      });
  Value column = getPlaceInRow(b) * 2;
  Value results = epilogue.apply(sums, column);
  SmallVector<Value> indices = epilogue.getIndices(column);
  if (store.getDestScales())
    return storeQuantized(b, store, epilogue.getLayout(), results, indices);
  storePairs(b, store.getDest(), epilogue.getLayout().offsets, results,
             indices);
}

namespace {
struct PlaceFragmentsPass
    : nvfp4::impl::PlaceFragmentsPassBase<PlaceFragmentsPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    const Schedule &schedule = getSchedule(kernel);
    if (schedule.target->tmemColumns > 0)
      return;
    distributeAccumulators(kernel);
    for (StoreOp store : collect<StoreOp>(kernel)) {
      if (!store.getTransposed()) {
        store.emitOpError("expected to be transposed, as weights are rows");
        return signalPassFailure();
      }
      int64_t columns = schedule.getTileN();
      if (store.getSplit())
        columns = exchangeFragments(store, columns);
      KernelBuilder b(store);
      storeFragments(b, store, columns);
      store.erase();
    }
  }
};
} // namespace
