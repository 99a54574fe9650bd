#include "launch/workers.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <deque>
#include <exception>
#include <thread>
#include <vector>

#include "support/fork.h"

namespace tegula::launch {
namespace {

struct Queue {
  ForkSafeMutex mutex;
  std::deque<std::function<void()>> tasks;
  bool is_stopped = false;
  /// The process whose thread is serving it. A child finds its parent there, and has no such thread.
  std::atomic<int> served_in = 0;
};

Queue& queue() {
  static auto* only = new Queue;
  return *only;
}

std::function<void()> next_task() {
  std::lock_guard lock(queue().mutex);
  if (queue().tasks.empty()) {
    queue().served_in = 0;
    queue().served_in.notify_all();
    return nullptr;
  }
  std::function<void()> task = std::move(queue().tasks.front());
  queue().tasks.pop_front();
  return task;
}

void serve() {
  while (std::function<void()> task = next_task()) {
    try {
      task();
    } catch (const std::exception&) {  // Whoever needs the result does the work again, and gets the error.
    }
  }
}

/// A task uses static variables, so it must end before they do. The main thread's own variables end before all of them;
/// an exit handler, only before those that are older than it.
void stop_at_exit() {
  struct MainThread {
    ~MainThread() {
      if (syscall(SYS_gettid) == getpid()) stop_background();
    }
  };
  [[maybe_unused]] thread_local MainThread main_thread;
  [[maybe_unused]] static const int registration = std::atexit(stop_background);
}

}  // namespace

void run_in_parallel(size_t count, const std::function<void(size_t)>& task) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<size_t> next = 0;
  auto serve = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        task(index);
      } catch (...) {
        failures[index] = std::current_exception();
      }
    }
  };
  cpu_set_t cores;
  size_t threads = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  {
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < std::min(threads, count)) helpers.emplace_back(serve);
    serve();
  }
  for (const std::exception_ptr& failure : failures)
    if (failure) std::rethrow_exception(failure);
}

void run_in_background(std::function<void()> task) {
  std::lock_guard lock(queue().mutex);
  if (queue().is_stopped) return;
  stop_at_exit();
  queue().tasks.push_back(std::move(task));
  if (queue().served_in == getpid()) return;
  std::thread(serve).detach();
  queue().served_in = getpid();
}

void await_background() { queue().served_in.wait(getpid()); }

void stop_background() {
  {
    std::lock_guard lock(queue().mutex);
    queue().is_stopped = true;
    queue().tasks.clear();
  }
  await_background();
}

}  // namespace tegula::launch
