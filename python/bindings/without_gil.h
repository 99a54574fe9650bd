#pragma once

#include <Python.h>
#include <unistd.h>

namespace tegula::python {

/// Lets other threads run Python until the end of the scope.
class WithoutGil {
 public:
  WithoutGil() { ++own_depth_; }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  /// While Python exits, it ends a daemon thread by unwinding it from here, which C++ would answer by aborting.
  ~WithoutGil() {
    --own_depth_;
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) pause();
    }
  }

  static bool is_on_this_thread() { return depth_ != 0; }

 private:
  static inline thread_local int depth_ = 0;
  int& own_depth_ = depth_;
  PyThreadState* state_ = PyEval_SaveThread();
};

/// Lets Python's signal handlers run during a long launch on the host that is made `WithoutGil`. What they raise stops
/// the launch, and comes out of it as a `python_error`.
void watch_signals();

}  // namespace tegula::python
