//===- Cache.h - Lists of things loaded once --------------------*- C++ -*-===//
//
// The runtime ends up inside C programs, so it links against the C library
// alone. Its caches are lists that only grow: readers take no lock.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_LIB_RUNTIME_CACHE_H
#define NVFP4_LIB_RUNTIME_CACHE_H

#include "Call.h"

#include <cstdlib>
#include <pthread.h>

namespace nvfp4rt {

/// Holds the lock that guards additions to every cache.
class CacheLock {
public:
  CacheLock() { pthread_mutex_lock(&mutex); }
  ~CacheLock() { pthread_mutex_unlock(&mutex); }
  CacheLock(const CacheLock &) = delete;
  CacheLock &operator=(const CacheLock &) = delete;

private:
  static inline pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
};

/// A copy of `node` on the heap. Fails the current call if there is no room.
template <typename Node>
Node *copyToHeap(const Node &node) {
  auto *copy = static_cast<Node *>(malloc(sizeof(Node)));
  if (copy)
    *copy = node;
  else
    fail(NVFP4_ERROR_DRIVER, "out of host memory");
  return copy;
}

/// The node of the list at `head` that `matches`. If there is none, `create`
/// makes one, or returns null; it runs under the lock, and so at most once for
/// threads that ask for the same thing.
template <typename Node, typename Matches, typename Create>
Node *findOrCreate(void *&head, Matches matches, Create create) {
  auto find = [&] {
    auto *node = static_cast<Node *>(__atomic_load_n(&head, __ATOMIC_ACQUIRE));
    while (node && !matches(*node))
      node = node->next;
    return node;
  };
  if (Node *node = find())
    return node;
  CacheLock lock;
  if (Node *node = find())
    return node;
  Node *node = create();
  if (node) {
    node->next = static_cast<Node *>(head);
    __atomic_store_n(&head, node, __ATOMIC_RELEASE);
  }
  return node;
}

} // namespace nvfp4rt

#endif // NVFP4_LIB_RUNTIME_CACHE_H
