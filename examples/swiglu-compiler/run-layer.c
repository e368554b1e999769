// Runs the compiled layer on random data, and checks it against plain C.

#include "nvfp4-c/Launch.h"

#include <cuda.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { TOKENS = 37, FEATURES = 192, K = 256 };

// Each tensor is a device pointer and its dynamic sizes. The result comes last.
// NOLINTBEGIN(readability-identifier-naming)
int32_t layer(nvfp4_launch *launch, CUdeviceptr x, int64_t xRows,
              CUdeviceptr xs, int64_t xsRows, CUdeviceptr gate, CUdeviceptr gs,
              CUdeviceptr up, CUdeviceptr us, CUdeviceptr y, int64_t yRows);
size_t layer_workspace_size(int64_t xRows, int64_t xsRows, int64_t yRows);
// NOLINTEND(readability-identifier-naming)

#define REQUIRE(call)                                                          \
  if ((call) != CUDA_SUCCESS)                                                  \
  fail(#call)

static void fail(const char *what) {
  fprintf(stderr, "failed: %s\n", what);
  exit(1);
}

struct Matrix {
  uint8_t values[FEATURES][K / 2], scales[FEATURES][K / 16];
  CUdeviceptr deviceValues, deviceScales;
};

static CUdeviceptr upload(const void *data, size_t bytes) {
  CUdeviceptr address;
  REQUIRE(cuMemAlloc(&address, bytes));
  REQUIRE(cuMemcpyHtoD(address, data, bytes));
  return address;
}

static void randomize(struct Matrix *matrix, int rows) {
  static uint32_t state = 1;
  for (int r = 0; r < rows; ++r)
    for (int j = 0; j < K / 2; ++j) {
      state = state * 1664525 + 1013904223;
      matrix->values[r][j] = state >> 24;
      matrix->scales[r][j / 8] = 0x18 + (state >> 16) % 16;
    }
  matrix->deviceValues = upload(matrix->values, rows * K / 2);
  matrix->deviceScales = upload(matrix->scales, rows * K / 16);
}

static double element(const struct Matrix *matrix, int r, int k) {
  static const double magnitudes[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
  int code = matrix->values[r][k / 2] >> k % 2 * 4;
  int scale = matrix->scales[r][k / 16];
  return (code & 8 ? -1 : 1) * magnitudes[code & 7] *
         ldexp(8 + scale % 8, scale / 8 - 10);
}

static struct Matrix x, gate, up;

static double expected(int token, int feature) {
  double g = 0, u = 0;
  for (int k = 0; k < K; ++k) {
    g += element(&x, token, k) * element(&gate, feature, k);
    u += element(&x, token, k) * element(&up, feature, k);
  }
  return g / (1 + exp(-g)) * u;
}

int main(void) {
  CUcontext context;
  char device[128];
  REQUIRE(cuInit(0));
  REQUIRE(cuDeviceGetName(device, sizeof(device), 0));
  REQUIRE(cuDevicePrimaryCtxRetain(&context, 0));
  REQUIRE(cuCtxSetCurrent(context));

  static float result[TOKENS][FEATURES];
  randomize(&x, TOKENS);
  randomize(&gate, FEATURES);
  randomize(&up, FEATURES);
  CUdeviceptr y, workspace;
  nvfp4_launch launch = NVFP4_LAUNCH_INIT;
  launch.driver = DRIVER;
  launch.workspace_size = layer_workspace_size(TOKENS, TOKENS, TOKENS);
  REQUIRE(cuMemAlloc(&y, sizeof(result)));
  REQUIRE(cuMemAlloc(&workspace, launch.workspace_size));
  launch.workspace = (void *)workspace;

  if (layer(&launch, x.deviceValues, TOKENS, x.deviceScales, TOKENS,
            gate.deviceValues, gate.deviceScales, up.deviceValues,
            up.deviceScales, y, TOKENS) != NVFP4_SUCCESS)
    fail(launch.message);
  REQUIRE(cuMemcpyDtoH(result, y, sizeof(result)));

  int right = 0;
  for (int m = 0; m < TOKENS; ++m)
    for (int n = 0; n < FEATURES; ++n) {
      double want = expected(m, n);
      right += fabs(result[m][n] - want) <= 1e-5 * (1 + fabs(want));
    }
  printf("%d of %d outputs are right on %s\n", right, TOKENS * FEATURES,
         device);
  return right != TOKENS * FEATURES;
}
