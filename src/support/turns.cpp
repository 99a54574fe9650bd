#include "support/turns.h"

#include <sched.h>

#include <algorithm>

#include "support/fiber.h"

namespace tegula {
namespace {

/// A switch costs about as much as this many polls.
constexpr uint64_t steps_per_turn = 16;

}  // namespace

Turns::Turns(size_t scratch_bytes, int patience, std::atomic<int>& fibers)
    : scratch_bytes_(scratch_bytes), patience_(patience), fiber_count_(fibers) {}

Turns::~Turns() = default;

void Turns::run_all(void* scratch) {
  while (run_next(scratch)) {
    fruitless_polls_ = 0;
    if (!fibers_.empty()) pace();
  }
  while (!fibers_.empty()) give_way();
}

void Turns::wait() {
  ++polls_;
  ++fruitless_polls_;
  if (++steps_ % steps_per_turn == 0) give_way();
}

void Turns::pace() {
  if (fibers_.empty()) return attend();
  if (++steps_ % steps_per_turn == 0) give_way();
}

void Turns::give_way() {
  if (running_) return running_->suspend();
  start_more();
  for (const std::unique_ptr<Fiber>& fiber : fibers_) {
    running_ = fiber.get();
    running_->resume();
  }
  running_ = nullptr;
  if (size_t ended = std::erase_if(fibers_, [](const auto& fiber) { return fiber->has_ended(); }))
    fiber_count_ -= static_cast<int>(ended);
  // To and fro, so that a chain of programs unwinds in one round whichever way it points.
  std::ranges::reverse(fibers_);
  attend();
}

void Turns::start_more() {
  if (fruitless_polls_ < patience_) return;
  // The awaited program may be on a thread that has no core.
  if (is_full() || !has_unstarted()) sched_yield();
  for (; fruitless_polls_ >= patience_ && !is_full() && has_unstarted(); fruitless_polls_ -= patience_) {
    fibers_.push_back(std::make_unique<Fiber>(scratch_bytes_, [this](void* scratch) { serve_on_fiber(scratch); }));
    ++fiber_count_;
  }
  fruitless_polls_ %= patience_;
}

/// A fiber ends with the first program that had to wait, so that no more stay than are needed.
void Turns::serve_on_fiber(void* scratch) {
  for (uint64_t before = polls_; run_next(scratch); before = polls_) {
    fruitless_polls_ = 0;
    if (polls_ - before >= steps_per_turn) return;
    pace();
  }
}

}  // namespace tegula
