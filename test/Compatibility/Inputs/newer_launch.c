// Calls the runtime as a program with a later Launch.h would.

#include "nvfp4-c/Runtime.h"

#include <stdio.h>

static void body(const void *arguments) { puts("ran"); }

int main(void) {
  struct {
    nvfp4_launch launch;
    int64_t added;
  } newer = {NVFP4_LAUNCH_INIT, 0};
  newer.launch.size = sizeof(newer);
  for (; newer.added < 2; ++newer.added) {
    int status = nvfp4_call(&newer.launch, body, NULL);
    printf("status %d %s\n", status, newer.launch.message);
  }
  return 0;
}
