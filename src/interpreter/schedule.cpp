#include "interpreter/schedule.h"

#include "support/error.h"

namespace tegula::interpreter {
namespace {

/// Unwinds a program of a launch that has failed.
struct Abandoned {};

}  // namespace

void Schedule::run(Program program) {
  program_ = std::move(program);
  run_all(nullptr);
  if (failure_) std::rethrow_exception(failure_);
}

void Schedule::pause(bool polls) {
  constexpr int64_t patience = int64_t{64} * most_resident;
  polls ? wait() : pace();
  if (failure_) throw Abandoned();
  if (polls && is_full() && ++idle_polls_ > patience && has_unstarted())
    fail(ErrorKind::Fault, "deadlock: ", most_resident, " programs of ", kernel_,
         " wait for one that has not started, and no GPU holds so many at once");
}

bool Schedule::has_unstarted() const { return !failure_ && grid_[0] != 0 && grid_[1] != 0 && next_[2] < grid_[2]; }

bool Schedule::run_next(void*) noexcept {
  if (!has_unstarted()) return false;
  ir::Grid id = next_;
  for (size_t axis = 0; ++next_[axis] == grid_[axis] && axis < 2; ++axis) next_[axis] = 0;
  try {
    program_(id);
  } catch (...) {
    if (!failure_) failure_ = std::current_exception();
  }
  note_progress();
  if (!is_on_fiber()) attend();
  return true;
}

void Schedule::attend() noexcept {
  try {
    if (!failure_) watch_.tick();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

}  // namespace tegula::interpreter
