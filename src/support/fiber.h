#pragma once

#include <ucontext.h>

#include <cstddef>
#include <functional>

namespace tegula {

/// A call with a stack of its own, so that it can stop halfway and go on later, on the same thread.
class Fiber {
 public:
  /// `work` must not throw. It is given `scratch_bytes` of zeros, aligned to a page. Throws if memory is short.
  Fiber(size_t scratch_bytes, std::function<void(void* scratch)> work);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  /// Runs the work until it calls `suspend` or ends.
  void resume();
  void suspend();
  bool has_ended() const { return has_ended_; }

 private:
  /// One side of a switch. Sanitizers must be told the last three.
  struct Side {
    ucontext_t registers{};
    const void* stack = nullptr;
    size_t stack_size = 0;
    void* identity = nullptr;
  };

  static void begin();
  void leave(Side& from, Side& to) const;

  std::function<void(void*)> work_;
  size_t bytes_;
  char* memory_;  ///< A guard, the stack and the scratch.
  Side inside_;
  Side outside_;
  bool has_ended_ = false;
};

}  // namespace tegula
