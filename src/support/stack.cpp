#include "support/stack.h"

#include <pthread.h>

#include <algorithm>
#include <cstdint>
#include <exception>

#include "support/environment.h"
#include "support/error.h"

namespace tegula {
namespace {

struct Stack {
  uintptr_t lowest = 0;
  size_t size = 0;

  /// Over `size` on a coroutine, whose stack lies elsewhere.
  size_t room() const { return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - lowest; }
};

const Stack& own_stack() {
  thread_local const Stack stack = [] {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return Stack{};
    void* lowest = nullptr;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    return Stack{reinterpret_cast<uintptr_t>(lowest), size};
  }();
  return stack;
}

}  // namespace

bool stack_is_low() {
  // Enough for the calls between two checks, and for throwing.
  constexpr size_t reserve = 128 << 10;
  return own_stack().room() < std::min(own_stack().size / 2, reserve);
}

void run_with_stack(size_t bytes, const std::function<void()>& work) {
  if (size_t room = own_stack().room(); room >= bytes && room <= own_stack().size) return work();
  struct Job {
    const std::function<void()>& work;
    const Environment* environment = Environment::current();
    std::exception_ptr failure;
  } job{work};
  auto run = [](void* context) -> void* {
    Environment::Scope inherited(static_cast<Job*>(context)->environment);
    try {
      static_cast<Job*>(context)->work();
    } catch (...) {
      static_cast<Job*>(context)->failure = std::current_exception();
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_t thread;
  int status = pthread_create(&thread, &attributes, run, &job);
  pthread_attr_destroy(&attributes);
  if (status != 0) fail(ErrorKind::Device, "cannot start a thread with a stack of ", bytes >> 20, " MiB");
  pthread_join(thread, nullptr);
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace tegula
