// Runs Python's signal handlers during a long launch on the host, so that Ctrl-C stops it.

#include <sys/syscall.h>

#include "bindings/interop.h"
#include "bindings/without_gil.h"
#include "support/interruption.h"

namespace tegula::python {
namespace {

void run_signal_handlers() {
  // Python runs them on its main thread only. A launch that came through the C API could not pass their exception on.
  if (syscall(SYS_gettid) != getpid() || !WithoutGil::is_on_this_thread()) return;
  nb::gil_scoped_acquire locked;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

void watch_signals() { set_interrupt_check(run_signal_handlers); }

}  // namespace tegula::python
