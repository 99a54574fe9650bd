#include "support/fiber.h"

#include <sys/mman.h>

#include "support/error.h"

#if __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#elif __has_feature(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#endif

namespace tegula {
namespace {

constexpr size_t guard_bytes = 64 << 10;
constexpr size_t stack_bytes = 256 << 10;

thread_local Fiber* resumed = nullptr;

char* map_with_guard(size_t bytes) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (memory != MAP_FAILED && mprotect(memory, guard_bytes, PROT_NONE) == 0) return static_cast<char*>(memory);
  if (memory != MAP_FAILED) munmap(memory, bytes);
  fail(ErrorKind::OutOfResources, "no memory to start another program while the others wait");
}

}  // namespace

Fiber::Fiber(size_t scratch_bytes, std::function<void(void*)> work)
    : work_(std::move(work)),
      bytes_(guard_bytes + stack_bytes + scratch_bytes),
      memory_(map_with_guard(bytes_)),
      inside_{.stack = memory_ + guard_bytes, .stack_size = stack_bytes} {
  getcontext(&inside_.registers);
  inside_.registers.uc_stack = {.ss_sp = memory_ + guard_bytes, .ss_size = stack_bytes};
  makecontext(&inside_.registers, begin, 0);
#if __has_feature(thread_sanitizer)
  inside_.identity = __tsan_create_fiber(0);
  outside_.identity = __tsan_get_current_fiber();
#endif
}

Fiber::~Fiber() {
#if __has_feature(address_sanitizer)
  __asan_unpoison_memory_region(inside_.stack, inside_.stack_size);
#elif __has_feature(thread_sanitizer)
  __tsan_destroy_fiber(inside_.identity);
#endif
  munmap(memory_, bytes_);
}

void Fiber::resume() {
  resumed = this;
  leave(outside_, inside_);
}

void Fiber::suspend() { leave(inside_, outside_); }

void Fiber::begin() {
  Fiber& self = *resumed;
#if __has_feature(address_sanitizer)
  __sanitizer_finish_switch_fiber(nullptr, &self.outside_.stack, &self.outside_.stack_size);
#endif
  self.work_(self.memory_ + guard_bytes + stack_bytes);
  self.has_ended_ = true;
  self.suspend();
}

void Fiber::leave(Side& from, Side& to) const {
#if __has_feature(address_sanitizer)
  void* frames = nullptr;
  __sanitizer_start_switch_fiber(has_ended_ ? nullptr : &frames, to.stack, to.stack_size);
#elif __has_feature(thread_sanitizer)
  __tsan_switch_to_fiber(to.identity, 0);
#endif
  swapcontext(&from.registers, &to.registers);
#if __has_feature(address_sanitizer)
  __sanitizer_finish_switch_fiber(frames, nullptr, nullptr);
#endif
}

}  // namespace tegula
