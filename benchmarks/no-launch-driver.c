//===- no-launch-driver.c - A driver whose launches do nothing ------------===//
//
// Linked against a real driver, which supplies every other function. It leaves
// only the caller's own time.
//
//===----------------------------------------------------------------------===//

int cuLaunchKernelEx(void) { return 0; }
int cuTensorMapEncodeTiled(void) { return 0; }
