#include "support/fork.h"

#include <pthread.h>
#include <unistd.h>

namespace tegula {
namespace {

/// The threads that delay a fork are counted in the low bits, and those that wait to fork in the high ones.
std::atomic<unsigned> gate = 0;
constexpr unsigned one_waiting = 1U << 20;
thread_local int depth = 0;

/// A callback of the user's may fork from inside. It cannot wait, since the others may need a lock that it holds.
void close_gate() {
  unsigned seen = gate += one_waiting;
  for (; depth == 0 && seen % one_waiting != 0; seen = gate) gate.wait(seen);
}

void open_gate() {
  gate -= one_waiting;
  gate.notify_all();
}

[[maybe_unused]] const int registration = pthread_atfork(close_gate, open_gate, [] { gate = depth > 0 ? 1 : 0; });

}  // namespace

void DelayFork::begin() {
  if (depth++ > 0) return;
  for (unsigned seen = gate;; seen = gate) {
    if (seen >= one_waiting)
      gate.wait(seen);
    else if (gate.compare_exchange_weak(seen, seen + 1))
      return;
  }
}

void DelayFork::end() {
  if (--depth == 0 && --gate >= one_waiting) gate.notify_all();
}

void DelayFork::await_others() {
  close_gate();
  open_gate();
}

void TurnLock::lock() {
  int own = getpid();
  while (holding_process_.exchange(own) == own) holding_process_.wait(own);
}

void TurnLock::unlock() {
  holding_process_ = 0;
  holding_process_.notify_all();
}

}  // namespace tegula
