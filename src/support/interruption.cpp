#include "support/interruption.h"

#include <algorithm>
#include <atomic>
#include <ctime>

namespace tegula {
namespace {

std::atomic<void (*)()> interrupt_check = nullptr;
std::atomic<bool> has_checked = false;  ///< Quicker to read than the next.
thread_local int checks_under_way = 0;

struct Checking {
  Checking() {
    has_checked = true;
    ++checks_under_way;
  }
  Checking(const Checking&) = delete;
  Checking& operator=(const Checking&) = delete;
  ~Checking() { --checks_under_way; }
};

int64_t coarse_milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

bool has_interrupt_check() { return interrupt_check != nullptr; }

bool is_in_interrupt_check() { return has_checked && checks_under_way != 0; }

void InterruptWatch::read_clock() {
  constexpr int longest_stride = 256;
  constexpr int64_t period = 100;
  int64_t now = coarse_milliseconds();
  if (last_reading_ == 0) last_reading_ = last_check_ = now;
  countdown_ = stride_ = now == last_reading_ ? std::min(4 * stride_, longest_stride) : 1;
  last_reading_ = now;
  if (now - last_check_ < period || !makes_checks_ || !has_interrupt_check()) return;
  Checking checking;
  interrupt_check.load()();
  last_check_ = coarse_milliseconds();
}

}  // namespace tegula
