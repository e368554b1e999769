//===- Problem.cpp - One matmul's operands and sizes ----------------------===//

#include "nvfp4/Dialect/NVFP4/Problem.h"
#include "nvfp4/Dialect/NVFP4/Format.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::nvfp4;

static ShapedType getType(Value value) {
  return cast<ShapedType>(value.getType());
}

/// Returns the size of dimension `dim`, counting from the end if negative.
static int64_t getSize(Value value, int64_t dim) {
  ArrayRef<int64_t> shape = getType(value).getShape();
  return shape[dim < 0 ? shape.size() + dim : dim];
}

int64_t QuantizedOperand::getValuesPerElement() const {
  return scales ? kValuesPerByte : 1;
}

SmallVector<QuantizedOperand, 3> Problem::getInputs() const {
  SmallVector<QuantizedOperand, 3> inputs{lhs};
  inputs.append(rhs);
  return inputs;
}

SmallVector<Value, 7> Problem::getOperands() const {
  SmallVector<Value, 7> operands;
  for (const QuantizedOperand &input : getInputs()) {
    operands.push_back(input.values);
    if (input.scales)
      operands.push_back(input.scales);
  }
  operands.push_back(out);
  return operands;
}

ProblemSizes Problem::getSizes() const {
  auto learn = [](int64_t &size, int64_t seen) {
    if (ShapedType::isDynamic(size))
      size = seen;
  };
  ProblemSizes sizes{isBatched() ? ShapedType::kDynamic : 1,
                     getSize(lhs.values, -2), ShapedType::kDynamic,
                     ShapedType::kDynamic};
  for (Value operand : getOperands())
    learn(sizes.batch, getSize(operand, 0));
  learn(sizes.m, getSize(out, -2));
  for (const QuantizedOperand &input : rhs)
    learn(sizes.n, getSize(input.values, -2));
  learn(sizes.n, getSize(out, -1));
  for (const QuantizedOperand &input : getInputs())
    if (int64_t size = getSize(input.values, -1); ShapedType::isStatic(size))
      learn(sizes.k, size * input.getValuesPerElement());
  return sizes;
}

std::string Problem::describe(StringRef name, StringRef part) const {
  std::string text = name.str();
  if (!part.empty())
    text += (" " + part).str();
  if (group)
    text += " of group " + std::to_string(*group);
  return text;
}

namespace {
/// Checks one problem. Each method returns true, or reports a fault.
class ProblemVerifier {
public:
  ProblemVerifier(const Problem &problem, Operation *op)
      : problem(problem), op(op) {}

  bool verify() {
    SmallVector<QuantizedOperand, 3> inputs = problem.getInputs();
    if (!verifyOutputType() ||
        !llvm::all_of(inputs, [&](auto &x) { return verifyInputTypes(x); }))
      return false;
    sizes = problem.getSizes();
    return verifyInputSizes(problem.lhs, "M", sizes.m) &&
           llvm::all_of(
               problem.rhs,
               [&](auto &x) { return verifyInputSizes(x, "N", sizes.n); }) &&
           verifyShape(problem.describe("outs"), problem.out,
                       {{"M", sizes.m}, {"N", sizes.n}});
  }

private:
  /// What a dimension should be, and how the documentation writes that.
  struct Extent {
    std::string formula;
    int64_t size;
  };

  InFlightDiagnostic expected(const std::string &operand) {
    return op->emitOpError() << "expected " << operand << " to have ";
  }

  bool verifyType(const std::string &name, Value value, int64_t rank,
                  bool hasElementType, StringRef elementType) {
    ShapedType type = getType(value);
    if (!hasElementType)
      expected(name) << elementType << " elements, but got "
                     << type.getElementType();
    else if (type.getRank() != rank)
      expected(name) << "rank " << rank << ", but got " << type.getRank();
    else if (llvm::any_of(type.getShape(),
                          [](int64_t size) { return size > kMaxSize; }))
      expected(name) << "sizes of at most " << kMaxSize << ", but got " << type;
    else
      return true;
    return false;
  }

  bool verifyOutputType() {
    ShapedType type = getType(problem.out);
    return verifyType(
        problem.describe("outs"), problem.out,
        problem.isBatched() && !problem.group ? 3 : 2,
        isa<Float16Type, BFloat16Type, Float32Type>(type.getElementType()),
        "f16, bf16 or f32");
  }

  bool verifyInputTypes(const QuantizedOperand &input) {
    int64_t rank = getType(problem.out).getRank();
    if (!input.scales)
      return verifyType(problem.describe(input.name), input.values, rank,
                        isa<Float16Type, BFloat16Type>(
                            getType(input.values).getElementType()),
                        "scales, or else f16 or bf16");
    ShapedType scales = getType(input.scales);
    std::string scalesName = problem.describe(input.name, "scales");
    if (!verifyType(problem.describe(input.name, "values"), input.values, rank,
                    getType(input.values).getElementType().isSignlessInteger(8),
                    "packed i8"))
      return false;
    if (scales.getRank() == rank) {
      expected(scalesName)
          << "the blocked layout [ceil(rows/128), ceil(K/64), 32, 4, 4], but "
             "got "
          << scales << "; row-major scales are not supported";
      return false;
    }
    return verifyType(scalesName, input.scales, rank + std::size(kAtomShape),
                      isa<Float8E4M3FNType>(scales.getElementType()),
                      "f8E4M3FN");
  }

  bool verifyInputSizes(const QuantizedOperand &input,
                        const std::string &rowsName, int64_t rows) {
    std::string valuesName =
        problem.describe(input.name, input.getValuesPart());
    if (ShapedType::isStatic(sizes.k) &&
        (sizes.k % kDepthMultiple || sizes.k > kMaxSize)) {
      expected(valuesName) << "a K that is a multiple of " << kDepthMultiple
                           << " and at most " << kMaxSize
                           << ", but got K = " << sizes.k
                           << "; scales cover blocks of " << kValuesPerScale
                           << ", and rows are read in units of 16 bytes";
      return false;
    }
    if (!input.scales)
      return verifyShape(valuesName, input.values,
                         {{rowsName, rows}, {"K", sizes.k}});
    auto divide = [](int64_t size, int64_t by) -> int64_t {
      return ShapedType::isDynamic(size) ? size : llvm::divideCeil(size, by);
    };
    SmallVector<Extent> blocked{
        {"ceil(" + rowsName + "/128)", divide(rows, kAtomRows)},
        {"ceil(K/64)", divide(sizes.k, kAtomDepth)}};
    for (int64_t size : kAtomShape)
      blocked.push_back({"the scale atom's", size});
    return verifyShape(
               valuesName, input.values,
               {{rowsName, rows}, {"K/2", divide(sizes.k, kValuesPerByte)}}) &&
           verifyShape(problem.describe(input.name, "scales"), input.scales,
                       blocked);
  }

  bool verifyShape(const std::string &name, Value value,
                   SmallVector<Extent> extents) {
    if (problem.isBatched())
      extents.insert(extents.begin(), {"the batch", sizes.batch});
    for (auto [dim, size, extent] :
         llvm::enumerate(getType(value).getShape(), extents)) {
      if (ShapedType::isDynamic(size) || ShapedType::isDynamic(extent.size) ||
          size == extent.size)
        continue;
      expected(name) << "size " << extent.size << " (" << extent.formula
                     << ") in dimension " << dim << ", but got " << size;
      return false;
    }
    return true;
  }

  const Problem &problem;
  Operation *op;
  ProblemSizes sizes{};
};
} // namespace

LogicalResult Problem::verify(Operation *op) const {
  return success(ProblemVerifier(*this, op).verify());
}
