#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace tegula {

class Fiber;

/// Runs a launch's programs on one thread so that they may wait for one another, in any order, as on a GPU.
///
/// They run one after another on the thread's own stack. Only while they poll memory and none ends are further ones
/// started, on fibers, and all then take turns.
class Turns {
 public:
  /// More programs than any GPU holds at once.
  static constexpr int most_resident = 1 << 14;

  Turns(const Turns&) = delete;
  Turns& operator=(const Turns&) = delete;

  /// Returns when no program is left and all that this thread started have ended.
  void run_all(void* scratch);
  /// For each round of a loop that polls memory. This and the next throw if they cannot start a program.
  void wait();
  /// For now and then in any other long work.
  void pace();

 protected:
  /// One more program starts for every `patience` polls. `fibers` counts those of all the launch's threads.
  Turns(size_t scratch_bytes, int patience, std::atomic<int>& fibers);
  virtual ~Turns();

  bool is_on_fiber() const { return running_ != nullptr; }
  bool is_full() const { return fiber_count_ >= most_resident; }

 private:
  virtual bool has_unstarted() const = 0;
  /// Takes one or more programs and runs them. False if none is left.
  virtual bool run_next(void* scratch) noexcept = 0;
  /// Called from `wait` and `pace`, on the thread's own stack.
  virtual void attend() noexcept = 0;

  void give_way();
  void start_more();
  void serve_on_fiber(void* scratch);

  size_t scratch_bytes_;
  int64_t patience_;
  std::atomic<int>& fiber_count_;
  std::vector<std::unique_ptr<Fiber>> fibers_;
  Fiber* running_ = nullptr;
  uint64_t steps_ = 0;
  uint64_t polls_ = 0;
  int64_t fruitless_polls_ = 0;  ///< Since a program last ended, less those that have started one.
};

}  // namespace tegula
