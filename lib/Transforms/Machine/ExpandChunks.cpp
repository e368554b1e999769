//===- ExpandChunks.cpp - From chunks to loads and stores -----------------===//

#include "nvfp4/Transforms/KernelBuilder.h"
#include "nvfp4/Transforms/Passes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::nvfp4 {
#define GEN_PASS_DEF_EXPANDCHUNKSPASS
#include "nvfp4/Transforms/Passes.h.inc"
} // namespace mlir::nvfp4

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::nvtile;

/// Every target has vector accesses of this many bytes, which is a "piece".
static constexpr int64_t kPieceBytes = 16;
static constexpr int64_t kPieceFloats = kPieceBytes / sizeof(float);

/// The accumulator row that this thread handles.
static Int getRow(KernelBuilder &b) { return b.threadId() % kTmemLanes; }

static Value slice(KernelBuilder &b, Value vector, int64_t begin,
                   int64_t size) {
  return vector::ShuffleOp::create(
      b, vector, vector, llvm::to_vector(llvm::seq(begin, begin + size)));
}

//===----------------------------------------------------------------------===//
// On-chip buffers
//===----------------------------------------------------------------------===//

/// In shared memory, the pieces of neighbouring rows lie side by side, so that
/// a warp's accesses are contiguous.
static Int getPieceAddress(KernelBuilder &b, Value buffer, Int column) {
  Int piece = column / kPieceFloats * kTmemLanes + getRow(b);
  return b.wrap(getAddress(buffer)) + (piece * kPieceBytes).toInteger(32);
}

static Value readShared(KernelBuilder &b, ReadChunkOp op) {
  Int address = getPieceAddress(b, op.getBuffer(), b.wrap(op.getColumn()));
  auto pieceType = VectorType::get(kPieceFloats, b.getF32Type());
  SmallVector<Value> elements;
  for (int64_t piece :
       llvm::seq(op.getType().getNumElements() / kPieceFloats)) {
    Value loaded = SharedLoadOp::create(
        b, pieceType, address + piece * kTmemLanes * kPieceBytes);
    llvm::append_range(elements,
                       vector::ToElementsOp::create(b, loaded).getElements());
  }
  return vector::FromElementsOp::create(b, op.getType(), elements);
}

/// Reads that follow each other share one wait.
static bool isLastOfReads(ReadChunkOp op) {
  Operation *next = op->getNextNode();
  while (next && isPure(next))
    next = next->getNextNode();
  auto read = dyn_cast_or_null<ReadChunkOp>(next);
  return !read || getMemory(read.getBuffer().getType()) != Memory::Tensor;
}

static Value readTensor(KernelBuilder &b, ReadChunkOp op) {
  constexpr int64_t laneShift = 16;
  Int firstLane = getRow(b) / kWarpSize * kWarpSize;
  Int offset = (firstLane << laneShift) + op.getColumn();
  Value chunk = TmemLoadOp::create(b, op.getType(),
                                   b.wrap(getAddress(op.getBuffer())) +
                                       offset.toInteger(32));
  if (isLastOfReads(op))
    TmemWaitOp::create(b);
  return chunk;
}

static void expand(ReadChunkOp op) {
  KernelBuilder b(op);
  bool isShared = getMemory(op.getBuffer().getType()) == Memory::Shared;
  op.replaceAllUsesWith(isShared ? readShared(b, op) : readTensor(b, op));
}

static void expand(SendChunkOp op) {
  KernelBuilder b(op);
  Int address = b.wrap(MapOp::create(
      b, getPieceAddress(b, op.getBuffer(), b.wrap(op.getColumn())),
      op.getRank()));
  for (int64_t piece :
       llvm::seq(op.getValue().getType().getNumElements() / kPieceFloats)) {
    Value floats = slice(b, op.getValue(), piece * kPieceFloats, kPieceFloats);
    SharedStoreOp::create(b, floats, address + piece * kTmemLanes * kPieceBytes,
                          /*remote=*/true);
  }
}

//===----------------------------------------------------------------------===//
// The output
//===----------------------------------------------------------------------===//

namespace {
class OutputStore {
public:
  explicit OutputStore(StoreChunkOp op)
      : b(op), op(op), element(op.getValue().getType().getElementType()),
        elementBytes(element.getIntOrFloatBitWidth() / 8),
        width(op.getValue().getType().getNumElements()) {}

  void expand() {
    SmallVector<Value> indices(op.getIndices());
    int64_t threadDim = indices.size() - 2, chunkDim = indices.size() - 1;
    if (op.getTransposed())
      std::swap(threadDim, chunkDim);
    Int own = getRow(b) + indices[threadDim];
    indices[threadDim] = own;

    b.ifThen(own < b.dim(op.getDest(), threadDim), [&] {
      first = b.elementPointer(op.getDest(), indices);
      stride = b.stride(op.getDest(), chunkDim);
      Int live = b.dim(op.getDest(), chunkDim) - indices[chunkDim];
      if (!op.getTransposed())
        return storeVectors(live, getSchedule(op).target->storeBytes);
      // The warp's threads hold neighbouring columns, so these coalesce.
      b.ifThen(
          live < width, [&] { storeElements(live); },
          [&] { storeElements(b.index(width)); });
    });
  }

private:
  void store(Value value, int64_t position, int64_t alignment) {
    Value offset = b.wrap(stride) * position;
    Value pointer =
        LLVM::GEPOp::create(b, first.getType(), element, first, offset);
    LLVM::StoreOp::create(b, value, pointer, alignment);
  }

  /// Stores a whole, aligned chunk `bytes` at a time, or else tries narrower.
  void storeVectors(Int live, int64_t bytes) {
    int64_t size = bytes / elementBytes;
    if (bytes < kPieceBytes)
      return storeElements(live);
    if (size > width)
      return storeVectors(live, bytes / 2);
    Int address = b.wrap(LLVM::PtrToIntOp::create(b, b.getI64Type(), first));
    Int isAligned = address % bytes == int64_t{0};
    b.ifThen(
        isAligned & (live > width - 1),
        [&] {
          for (int64_t position = 0; position < width; position += size)
            store(slice(b, op.getValue(), position, size), position, bytes);
        },
        [&] { storeVectors(live, bytes / 2); });
  }

  void storeElements(Int live) {
    for (int64_t position : llvm::seq(width))
      b.ifThen(live > position, [&] {
        store(vector::ExtractOp::create(b, op.getValue(), position), position,
              elementBytes);
      });
  }

  KernelBuilder b;
  StoreChunkOp op;
  Type element;
  int64_t elementBytes, width;
  /// The address of the chunk's first element, and the step to the next.
  Value first, stride;
};
} // namespace

static void expand(StoreChunkOp op) { OutputStore(op).expand(); }

namespace {
struct ExpandChunksPass : nvfp4::impl::ExpandChunksPassBase<ExpandChunksPass> {
  void runOnOperation() override {
    expandAll<ReadChunkOp>();
    expandAll<SendChunkOp>();
    expandAll<StoreChunkOp>();
  }

  template <typename OpTy>
  void expandAll() {
    for (OpTy op : collect<OpTy>(getOperation())) {
      if constexpr (!std::is_same_v<OpTy, StoreChunkOp>)
        if (failed(verifyBuffersArePlaced(op, op.getBuffer())))
          return signalPassFailure();
      expand(op);
      op.erase();
    }
  }
};
} // namespace
