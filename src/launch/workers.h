#pragma once

#include <functional>

// The threads on which Tegula compiles.
namespace tegula::launch {

/// Calls `task` with each number below `count`, on as many threads as there are cores. Throws what the first threw.
void run_in_parallel(size_t count, const std::function<void(size_t)>& task);

/// Queues work that nobody waits for, and that may be dropped: its errors are, and so is all that has not started when
/// the process exits. One thread serves the queue, and ends when that is empty.
void run_in_background(std::function<void()> task);
/// Returns when the queue is empty. Whoever measures speed wants the final code, and a quiet machine.
void await_background();
/// Drops the queue for good, and waits for the task that is running.
void stop_background();

}  // namespace tegula::launch
