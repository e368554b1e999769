// Puts each new mapping 8 GB from the last. That can happen by chance once the
// CUDA driver has reserved its share of the address space.

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long next = 1L << 45;

void *mmap(void *address, size_t size, int access, int flags, int file,
           off_t offset) {
  if (!(flags & MAP_FIXED))
    address = (void *)atomic_fetch_add(&next, 1L << 33);
  return (void *)syscall(SYS_mmap, address, size, access, flags, file, offset);
}
