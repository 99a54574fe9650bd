#pragma once

#include <exception>
#include <functional>
#include <string_view>

#include "ir/launch_recipe.h"
#include "support/interruption.h"
#include "support/turns.h"

namespace tegula::interpreter {

/// Starts a grid's programs in order, with axis 0 fastest. They overlap only if they wait, and then the same way each
/// time.
class Schedule final : Turns {
 public:
  using Program = std::function<void(ir::Grid id)>;

  Schedule(std::string_view kernel, ir::Grid grid) : Turns(0, polls_per_start, fibers_), kernel_(kernel), grid_(grid) {}

  /// Throws what the first program to fail threw.
  void run(Program program);
  /// For each round of a loop. Throws if the launch must end.
  void pause(bool polls);
  void note_progress() { idle_polls_ = 0; }

 private:
  static constexpr int polls_per_start = 64;

  bool has_unstarted() const override;
  bool run_next(void*) noexcept override;
  void attend() noexcept override;

  std::string_view kernel_;
  ir::Grid grid_;
  ir::Grid next_{};
  Program program_;
  std::atomic<int> fibers_ = 0;
  int64_t idle_polls_ = 0;
  InterruptWatch watch_;
  std::exception_ptr failure_;
};

}  // namespace tegula::interpreter
