//===- beside-cublaslt.cpp - Times a program beside cuBLASLt --------------===//
//
// Takes a program of one matmul op with f16 output, as workloads.py writes, and
// prints a line of JSON. Both sides run on the same random buffers, are checked
// against the reference, and are timed alike.
//
// cuBLASLt gets one call for each product. For a gated matmul that leaves out
// the SiLU and the multiplication, so it does less than we do, and its result
// is not checked.
//
//===----------------------------------------------------------------------===//

#include "nvfp4/Compiler/Tool.h"
#include "nvfp4/Dialect/NVFP4/NVFP4.h"
#include "nvfp4/Runner/Runner.h"
#include "nvfp4/Runner/Timing.h"

#include "llvm/Support/JSON.h"

#include <cublasLt.h>
#include <list>

using namespace mlir;
using namespace mlir::nvfp4;
using llvm::Error;

static const llvm::ExitOnError orExit("error: ");

static Error check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS)
    return Error::success();
  return llvm::createStringError(Twine("cuBLASLt: ") +
                                 cublasLtGetStatusString(status));
}

namespace {
/// One call of cuBLASLt. Its matrices are column-major, so it computes the
/// output's transpose: our right operand, transposed, times our left one.
class Product {
public:
  Product(const Problem &problem, const QuantizedOperand &rhs)
      : operands{rhs.values, rhs.scales, problem.lhs.values, problem.lhs.scales,
                 problem.out.values} {
    auto [batch, m, n, k] = problem.getSizes();
    orExit(check(cublasLtMatmulDescCreate(&description, CUBLAS_COMPUTE_32F,
                                          CUDA_R_32F)));
    set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{CUBLAS_OP_T});
    for (auto side :
         {CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_DESC_B_SCALE_MODE})
      set(side, int32_t{CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3});
    orExit(check(cublasLtMatrixLayoutCreate(&a, CUDA_R_4F_E2M1, k, n, k)));
    orExit(check(cublasLtMatrixLayoutCreate(&b, CUDA_R_4F_E2M1, k, m, k)));
    orExit(check(cublasLtMatrixLayoutCreate(&d, CUDA_R_16F, n, m, n)));
  }
  ~Product() {
    for (cublasLtMatrixLayout_t layout : {a, b, d})
      cublasLtMatrixLayoutDestroy(layout);
    cublasLtMatmulDescDestroy(description);
  }
  Product(const Product &) = delete;
  Product &operator=(const Product &) = delete;

  /// Asks for some algorithms, the most promising first.
  void suggest(cublasLtHandle_t handle, const DeviceArguments &arguments,
               uint64_t workspaceBytes, int count) {
    setScales(arguments);
    cublasLtMatmulPreference_t preference;
    orExit(check(cublasLtMatmulPreferenceCreate(&preference)));
    orExit(check(cublasLtMatmulPreferenceSetAttribute(
        preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspaceBytes,
        sizeof(workspaceBytes))));
    algorithms.resize(count);
    orExit(check(cublasLtMatmulAlgoGetHeuristic(handle, description, a, b, d, d,
                                                preference, count,
                                                algorithms.data(), &count)));
    algorithms.resize(count);
    cublasLtMatmulPreferenceDestroy(preference);
    orExit(check(count ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED));
  }

  Error launch(cublasLtHandle_t handle, size_t choice,
               const DeviceArguments &arguments, void *workspace,
               CUstream stream) {
    const cublasLtMatmulHeuristicResult_t &chosen =
        algorithms[choice % algorithms.size()];
    float alpha = 1, beta = 0;
    setScales(arguments);
    void *out = getAddress(arguments, 4);
    return check(
        cublasLtMatmul(handle, description, &alpha, getAddress(arguments, 0), a,
                       getAddress(arguments, 2), b, &beta, out, d, out, d,
                       &chosen.algo, workspace, chosen.workspaceSize, stream));
  }

private:
  template <typename T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) {
    orExit(check(cublasLtMatmulDescSetAttribute(
        description, attribute, static_cast<const void *>(&value),
        sizeof(value))));
  }

  void *getAddress(const DeviceArguments &arguments, int operand) const {
    return arguments.getAddress(
        cast<BlockArgument>(operands[operand]).getArgNumber());
  }

  void setScales(const DeviceArguments &arguments) {
    set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, getAddress(arguments, 1));
    set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, getAddress(arguments, 3));
  }

  Value operands[5];
  cublasLtMatmulDesc_t description = nullptr;
  cublasLtMatrixLayout_t a = nullptr, b = nullptr, d = nullptr;
  std::vector<cublasLtMatmulHeuristicResult_t> algorithms;
};

/// The products of one op.
class Peer {
public:
  /// How many of cuBLASLt's suggestions are tried.
  static constexpr int kChoices = 8;

  Peer(const Device &device, MatmulOpInterface op,
       const DeviceArguments &arguments)
      : workspace(orExit(device.allocate(kWorkspaceBytes))) {
    orExit(check(cublasLtCreate(&handle)));
    for (const Problem &problem : op.getProblems())
      for (const QuantizedOperand &rhs : problem.rhs)
        products.emplace_back(problem, rhs)
            .suggest(handle, arguments, kWorkspaceBytes, kChoices);
  }
  ~Peer() { cublasLtDestroy(handle); }
  Peer(const Peer &) = delete;
  Peer &operator=(const Peer &) = delete;

  Error launch(int choice, const DeviceArguments &arguments, CUstream stream) {
    for (Product &product : products)
      if (Error error = product.launch(handle, choice, arguments,
                                       workspace.get(), stream))
        return error;
    return Error::success();
  }

private:
  static constexpr size_t kWorkspaceBytes = size_t{64} << 20;

  DeviceBuffer workspace;
  cublasLtHandle_t handle = nullptr;
  std::list<Product> products;
};
} // namespace

static void measure(const Device &device, const CompiledFunction &function,
                    MatmulOpInterface op, const Reference &reference) {
  // cuBLASLt may read the scales' padding.
  InputOptions options;
  options.scalePadding = 0;
  const Signature &signature = function.signature;
  HostArguments inputs = orExit(makeArguments(signature, options)),
                results = inputs;
  orExit(runOnce(device, function, results));
  std::vector<ExpectedArray> expected =
      orExit(reference.run(signature, inputs));
  orExit(compare(signature, results, expected));
  ColdTimer timer = orExit(ColdTimer::create(device, function, inputs));
  double ours = orExit(timer.time()).median;

  DeviceArguments fresh =
      orExit(DeviceArguments::upload(device, function, inputs));
  Peer peer(device, op, fresh);
  SmallVector<double> times;
  for (int choice = 0; choice < Peer::kChoices; ++choice)
    times.push_back(
        orExit(timer.time([&](DeviceArguments &copy, CUstream stream) {
          return peer.launch(choice, copy, stream);
        })).median);
  double *best = llvm::min_element(times);

  std::string verdict = "not checked";
  if (op.getNumProducts() == 1) {
    orExit(peer.launch(best - times.begin(), fresh, nullptr));
    orExit(fresh.download(results));
    llvm::Expected<Agreement> agreement = compare(signature, results, expected);
    verdict = agreement ? "right" : llvm::toString(agreement.takeError());
  }
  llvm::outs() << llvm::json::Value(
                      llvm::json::Object{{"device", device.getName()},
                                         {"nvfp4", ours},
                                         {"cublaslt", *best},
                                         {"cublaslt_result", verdict}})
               << "\n";
}

int main() {
  ToolContext context;
  OwningOpRef<ModuleOp> source = context.readProgram("-");
  if (!source)
    return 1;
  SmallVector<MatmulOpInterface> ops;
  source->walk([&](MatmulOpInterface op) { ops.push_back(op); });
  if (ops.size() != 1)
    orExit(llvm::createStringError("expected a program of one op on stdin"));

  std::unique_ptr<Device> device =
      orExit(Device::open(DeviceKind::Gpu, "", ""));
  OwningOpRef<ModuleOp> module = source->clone();
  FailureOr<Reference> reference = Reference::create(source->clone());
  if (failed(reference) ||
      failed(compile(*module, {device->getTarget().str()})))
    return 1;
  measure(*device, orExit(Executable::jit(*module))->getFunctions().front(),
          ops[0], *reference);
}
