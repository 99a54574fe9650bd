#pragma once

#include <Python.h>
#include <unistd.h>

namespace tegula::python {

/// Lets other threads run Python until the end of the scope.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  /// While Python exits, it ends a daemon thread by unwinding it from here, which C++ would answer by aborting.
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace tegula::python
