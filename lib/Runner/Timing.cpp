//===- Timing.cpp - Times work on a GPU, with a cold L2 -------------------===//

#include "nvfp4/Runner/Timing.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::nvfp4;
using llvm::Error;
using llvm::Expected;

/// Data is cold once this many times the size of L2 has passed through it.
static constexpr size_t kL2Multiple = 3;
static constexpr size_t kMaxCopies = 256;
static constexpr size_t kLeastLaunches = 20;
static constexpr int kWarmUps = 2, kMeasurements = 11;

Expected<ColdTimer> ColdTimer::create(const Device &device,
                                      const CompiledFunction &function,
                                      const HostArguments &arguments) {
  if (device.isSimulator())
    return llvm::createStringError(
        "timing needs a GPU: the simulator's speed says nothing of a kernel's");
  Expected<int> l2Bytes =
      device.getAttribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  if (!l2Bytes)
    return l2Bytes.takeError();
  size_t each = 1, enough = kL2Multiple * *l2Bytes;
  for (const HostArgument &argument : arguments)
    each +=
        argument.array.layout.getNumElements() * argument.array.elementBytes;

  ColdTimer timer(device);
  size_t needed = llvm::divideCeil(enough, each);
  while (timer.copies.size() < std::clamp<size_t>(needed, 1, kMaxCopies)) {
    auto copy = DeviceArguments::upload(device, function, arguments);
    if (!copy)
      return copy.takeError();
    timer.copies.push_back(std::move(*copy));
  }
  timer.fillerBytes = needed > kMaxCopies ? enough : 0;
  if (Error error = device.allocate(timer.fillerBytes).moveInto(timer.filler))
    return error;
  return timer;
}

Expected<Timing> ColdTimer::time() {
  return time([](DeviceArguments &copy, CUstream stream) {
    return copy.launch(stream);
  });
}

Expected<Timing> nvfp4::timeCold(const Device &device,
                                 const CompiledFunction &function,
                                 const HostArguments &arguments) {
  Expected<ColdTimer> timer = ColdTimer::create(device, function, arguments);
  return timer ? timer->time() : timer.takeError();
}

#define RETURN_ON_ERROR(expression)                                            \
  if (Error error = (expression))                                              \
  return error

Expected<Timing> ColdTimer::time(Launch launch) {
  const Device &gpu = *device;
  CUstream stream = nullptr;
  CUgraph graph = nullptr;
  CUgraphExec replay = nullptr;
  CUevent start = nullptr, end = nullptr;
  llvm::scope_exit release([&] {
    for (CUevent event : {start, end})
      if (event)
        llvm::consumeError(NVFP4_CUDA(gpu, cuEventDestroy, event));
    if (replay)
      llvm::consumeError(NVFP4_CUDA(gpu, cuGraphExecDestroy, replay));
    if (graph)
      llvm::consumeError(NVFP4_CUDA(gpu, cuGraphDestroy, graph));
    if (stream)
      llvm::consumeError(NVFP4_CUDA(gpu, cuStreamDestroy, stream));
  });
  RETURN_ON_ERROR(NVFP4_CUDA(gpu, cuStreamCreate, &stream, CU_STREAM_DEFAULT));
  for (CUevent *event : {&start, &end})
    RETURN_ON_ERROR(NVFP4_CUDA(gpu, cuEventCreate, event, CU_EVENT_DEFAULT));

  // The first launch loads the kernels.
  RETURN_ON_ERROR(launch(copies.front(), stream));
  size_t launches = llvm::alignTo(kLeastLaunches, copies.size());
  RETURN_ON_ERROR(NVFP4_CUDA(gpu, cuStreamBeginCapture, stream,
                             CU_STREAM_CAPTURE_MODE_RELAXED));
  // A capture must be ended, even after a failure.
  Error captured = Error::success();
  for (size_t i = 0; !captured && i < launches; ++i)
    captured = launch(copies[i % copies.size()], stream);
  RETURN_ON_ERROR(
      llvm::joinErrors(std::move(captured),
                       NVFP4_CUDA(gpu, cuStreamEndCapture, stream, &graph)));
  RETURN_ON_ERROR(
      NVFP4_CUDA(gpu, cuGraphInstantiateWithFlags, &replay, graph, 0));

  SmallVector<double> times;
  for (int i = -kWarmUps; i < kMeasurements; ++i) {
    // Work ahead of the first event also hides the time that the host takes to
    // submit the graph.
    RETURN_ON_ERROR(filler ? NVFP4_CUDA(gpu, cuMemsetD8Async,
                                        CUdeviceptr(filler.get()), 0,
                                        fillerBytes, stream)
                           : NVFP4_CUDA(gpu, cuGraphLaunch, replay, stream));
    RETURN_ON_ERROR(NVFP4_CUDA(gpu, cuEventRecord, start, stream));
    RETURN_ON_ERROR(NVFP4_CUDA(gpu, cuGraphLaunch, replay, stream));
    RETURN_ON_ERROR(NVFP4_CUDA(gpu, cuEventRecord, end, stream));
    RETURN_ON_ERROR(NVFP4_CUDA(gpu, cuEventSynchronize, end));
    float milliseconds = 0;
    RETURN_ON_ERROR(
        NVFP4_CUDA(gpu, cuEventElapsedTime, &milliseconds, start, end));
    if (i >= 0)
      times.push_back(milliseconds * 1e3 / launches);
  }
  llvm::sort(times);
  return Timing{times[times.size() / 2], times.front(), times.back()};
}
