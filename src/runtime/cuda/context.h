#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "nvidia/ptx.h"
#include "runtime/cuda/driver.h"
#include "support/error.h"

namespace tegula::runtime::cuda {

/// Lets this thread load, allocate and wait while one of its streams is being captured into a graph.
class OutsideCapture {
 public:
  OutsideCapture() { driver().exchange_capture_mode(&mode_); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;
  ~OutsideCapture() { driver().exchange_capture_mode(&mode_); }

 private:
  CaptureMode mode_ = CaptureMode::Relaxed;
};

/// A device's primary context, which PyTorch and the CUDA runtime use too. It is created when first entered.
class Context {
 public:
  explicit Context(int device) : device_(device) {}

  /// Makes the context current for its own lifetime. A thread that had none keeps GPU 0's, which is what having none
  /// means to the CUDA runtime; keeping another would change the thread's current device.
  class Scope {
   public:
    explicit Scope(Context& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    std::optional<ContextHandle> displaced_;
  };

  /// Throws an `Error` unless the driver's call worked. Once a kernel has failed every call does, so this is also where
  /// failed asserts come to light.
  void check(Result result, const char* action) const {
    if (result != success) report(result, action);
  }
  /// Frees something, for a destructor.
  template <typename Free>
  void clean_up(const Free& free) noexcept {
    try {
      Scope scope(*this);
      OutsideCapture outside_capture;
      free();
    } catch (const Error&) {  // The driver has shut down, and has freed everything.
    }
  }
  /// Where this context's kernels record a failed assert. Call it inside a scope.
  Address assert_record();

 private:
  ContextHandle handle();
  [[noreturn]] void report(Result result, const char* action) const;

  int device_;
  std::mutex mutex_;  ///< Guards the making of the two below.
  std::atomic<ContextHandle> handle_ = nullptr;
  std::atomic<nvidia::AssertRecord*> record_ = nullptr;
};

}  // namespace tegula::runtime::cuda
