#pragma once

#include <atomic>
#include <mutex>

// `fork` copies only the calling thread, so whatever another one has locked stays locked in the child.
namespace tegula {

/// While one exists, a `fork` on another thread waits. It goes around work that takes locks which are not ours, such as
/// LLVM's and those of static variables. That work must not wait for a thread that has yet to make one of its own.
class DelayFork {
 public:
  DelayFork() { begin(); }
  DelayFork(const DelayFork&) = delete;
  DelayFork& operator=(const DelayFork&) = delete;
  ~DelayFork() { end(); }

  static void begin();
  static void end();
  /// Returns after a moment at which no other thread had one.
  static void await_others();
};

/// No other thread forks while it is locked, so a child finds it free and its data whole.
class ForkSafeMutex {
 public:
  void lock() {
    DelayFork::begin();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    DelayFork::end();
  }

 private:
  std::mutex mutex_;
};

/// Makes threads take turns at work that may last, and that leaves nothing half done. A child finds it free.
class TurnLock {
 public:
  void lock();
  void unlock();

 private:
  std::atomic<int> holding_process_ = 0;
};

}  // namespace tegula
