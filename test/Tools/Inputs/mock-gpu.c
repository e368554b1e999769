// A GPU for the timing code to talk to: the simulator, which this links with,
// under another name and with a scripted clock. Launches run as they are
// captured, and a graph does nothing.

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

static int graphs;

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  snprintf(name, size, "Mock GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute,
                              CUdevice device) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
    *value = getenv("MOCK_HOPPER") ? 9 : 10;
    break;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
    *value = 0;
    break;
  default: // The numbers of SMs and of bytes in L2.
    *value = 148;
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *replay, CUgraph graph,
                                     unsigned long long flags) {
  ++graphs;
  return CUDA_SUCCESS;
}

// The second graph is the fastest.
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  *milliseconds = graphs == 2 ? 0.02f : 0.1f;
  return CUDA_SUCCESS;
}

#define NOTHING(name, ...)                                                     \
  CUresult name(__VA_ARGS__) { return CUDA_SUCCESS; }
NOTHING(cuStreamBeginCapture, CUstream stream, CUstreamCaptureMode mode)
NOTHING(cuStreamEndCapture, CUstream stream, CUgraph *graph)
NOTHING(cuGraphLaunch, CUgraphExec replay, CUstream stream)
