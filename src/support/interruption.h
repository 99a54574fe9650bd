#pragma once

#include <cstdint>

// Lets the language that Tegula is called from stop a long launch on the host, as Ctrl-C does in Python.
namespace tegula {

/// `check` is called some ten times a second on a thread that has been in one launch for so long. It stops the launch
/// by throwing, and may make launches itself.
void set_interrupt_check(void (*check)());
bool has_interrupt_check();
/// Whether this thread is in the check, and so in the middle of another launch.
bool is_in_interrupt_check();

/// Makes the check when it is due. Most ticks only count.
class InterruptWatch {
 public:
  /// One that makes no checks still tells how much work fits between two looks at whether the launch has stopped.
  explicit InterruptWatch(bool makes_checks = true) : makes_checks_(makes_checks) {}

  /// How many steps may be ticked at once. They take a few milliseconds at most, unless one alone takes longer.
  int allowance() const { return countdown_; }
  void tick(int steps = 1) {
    if ((countdown_ -= steps) <= 0) read_clock();
  }

 private:
  void read_clock();

  bool makes_checks_;
  int countdown_ = 1;
  int stride_ = 1;
  int64_t last_reading_ = 0;  ///< In milliseconds.
  int64_t last_check_ = 0;
};

}  // namespace tegula
