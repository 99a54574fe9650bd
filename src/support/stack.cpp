#include "support/stack.h"

#include <pthread.h>

#include <algorithm>
#include <cstdint>

namespace tegula {
namespace {

struct Reserve {
  uintptr_t begin = 0;
  size_t size = 0;
};

/// The lowest part of the stack: enough for the calls between two checks, and for throwing.
Reserve find_reserve() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(lowest), std::min<size_t>(size / 2, 128 << 10)};
}

}  // namespace

bool stack_is_low() {
  thread_local const Reserve reserve = find_reserve();
  // A coroutine's stack lies elsewhere, and is never found low.
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - reserve.begin < reserve.size;
}

}  // namespace tegula
