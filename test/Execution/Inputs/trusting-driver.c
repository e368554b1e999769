// Stands in front of a driver, and takes every address for device memory.

int cuPointerGetAttribute(void) { return 0; }
