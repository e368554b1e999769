"""This process, its workers, the compiler and the devices. No arrays are known."""
