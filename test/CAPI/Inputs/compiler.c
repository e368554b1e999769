// Compiles the matmul on stdin, of N = 8 and K = 64, and runs it on ones.

#include "nvfp4-c/Compiler.h"
#include "../../Support/device_memory.h"

#include <stdio.h>

static void print(const char *text, void *prefix) {
  printf("%s: %s", (const char *)prefix, text);
}

int main(void) {
  static char source[4096];
  size_t length = fread(source, 1, sizeof(source), stdin);
  assert(!nvfp4_compile("nonsense", 8, NULL, print, "reported"));
  assert(!nvfp4_compile(source, length, "sm_50", print, "reported"));
  struct nvfp4_program *program =
      nvfp4_compile(source, length, NULL, NULL, NULL);
  assert(program && !nvfp4_program_find(program, "other"));
  const struct nvfp4_function *matmul = nvfp4_program_find(program, "matmul");

  enterContext();
  int64_t values = filled(0x22), scales = filled(0x38), out = filled(0);
  int64_t arguments[] = {values, 3, scales, 1, values, scales, out, 3};
  printf("workspace: %zu\n",
         nvfp4_function_workspace_size(matmul, arguments, 8));

  nvfp4_launch launch = NVFP4_LAUNCH_INIT;
  int status = nvfp4_function_call(matmul, &launch, arguments, 7);
  printf("status %d: %s\n", status, launch.message);
  status = nvfp4_function_call(matmul, &launch, arguments, 8);
  float result[3 * 8];
  assert(!cuMemcpyDtoH(result, (CUdeviceptr)out, sizeof(result)));
  printf("status %d: %g to %g\n", status, result[0], result[23]);
  nvfp4_program_destroy(program);
  return 0;
}
