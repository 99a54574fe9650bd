#include "runtime/cpu/executable.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <thread>

#include "runtime/cpu/operand_cache.h"
#include "runtime/cpu/shares.h"
#include "runtime/cpu/threads.h"
#include "support/bits.h"
#include "support/error.h"
#include "support/interruption.h"
#include "support/stray_access.h"
#include "support/turns.h"

namespace tegula::cpu {
namespace {

/// A launch that touches fewer elements than this ends before another thread could be of help.
constexpr uint64_t tiny_work = 1 << 16;
constexpr uint64_t few_programs = 16;

/// Of the outermost cache; 0 if the system does not say.
int64_t cache_bytes() {
  for (char level : {'3', '2'}) {
    FILE* file = std::fopen(concat("/sys/devices/system/cpu/cpu0/cache/index", level, "/size").c_str(), "re");
    if (file == nullptr) continue;
    char kibibytes[32] = {};
    bool is_read = std::fgets(kibibytes, sizeof kibibytes, file) != nullptr;
    std::fclose(file);
    if (is_read) return std::strtoll(kibibytes, nullptr, 10) << 10;
  }
  return 0;
}

/// An output of half the cache would be gone before anyone read it, so it is written past the cache, which saves
/// fetching each line first. Programs that communicate need ordinary stores, which keep their order.
int64_t streaming_bytes(const abi::Description& kernel, uint64_t programs) {
  static const int64_t cache = cache_bytes();
  return kernel.communicates || cache == 0 ? INT64_MAX : static_cast<int64_t>(cache / 2 / programs);
}

void finish_streaming() {
#if defined(__x86_64__)
  __builtin_ia32_sfence();
#endif
}

/// A thread's memory for tiles.
class Arena {
 public:
  /// At least so many bytes; null if memory is short.
  void* reserve(size_t bytes) {
    if (bytes > capacity_) {
      bytes = round_up(static_cast<int64_t>(bytes), abi::arena_alignment);
      memory_.reset(std::aligned_alloc(abi::arena_alignment, bytes));
      capacity_ = memory_ ? bytes : 0;
      // Idle lanes compute on whatever lies next to a tile, and subnormal garbage would be slow.
      if (memory_) std::memset(memory_.get(), 0, bytes);
    }
    return memory_.get();
  }

 private:
  std::unique_ptr<void, decltype(&std::free)> memory_{nullptr, std::free};
  size_t capacity_ = 0;
};

bool is_tiny(const abi::Description& kernel, uint64_t programs) {
  return !kernel.communicates && programs < tiny_work && programs * kernel.work < tiny_work;
}

/// One run of a grid.
class Launch {
 public:
  Launch(const Code& kernel, OperandCache::History& history, const uint64_t* arguments, ir::Grid grid,
         uint64_t programs)
      : kernel_(kernel),
        history_(history),
        arguments_(arguments),
        grid_(grid),
        programs_(programs),
        is_tiny_(is_tiny(kernel.description, programs)),
        is_short_(programs == 1 || (is_tiny_ && programs <= few_programs)),
        is_nested_(is_in_interrupt_check()),
        threads_(programs == 1 || is_tiny_ || is_nested_
                     ? 1
                     : static_cast<int>(std::min<uint64_t>(available_threads(), programs))),
        shares_(programs, threads_, kernel.description.communicates) {}

  void run() {
    run_on_threads(threads_, [](void* launch) { static_cast<Launch*>(launch)->serve(); }, this);
    if (exception_) std::rethrow_exception(exception_);
    if (const char* location = failure_) {
      fail(ErrorKind::Fault, location, ": assertion failed in program (", join(failed_program_, ", "),
           "): ", location + std::strlen(location) + 1);
    }
    if (!shares_.all_claimed())
      fail(ErrorKind::OutOfResources, "no memory for a kernel's ", kernel_.description.arena_bytes, " bytes of tiles");
  }

  /// One thread's part.
  class Worker final : public Turns {
   public:
    Worker(Launch& launch, OperandCache* cache, bool is_caller)
        : Turns(launch.kernel_.description.arena_bytes, polls_per_start, launch.fibers_),
          launch_(launch),
          cache_(cache),
          stretch_(launch.shares_.join()),
          watch_(is_caller) {}

    const char* pause(bool polls) noexcept {
      launch_.stop_if_thrown([&] { polls ? wait() : pace(); });
      return launch_.failure_;
    }

    void attend() noexcept override { tick(1); }

   private:
    /// They take about as long as starting a program on a fiber does.
    static constexpr int polls_per_start = 1024;

    bool has_unstarted() const override { return !launch_.has_failed() && !launch_.shares_.all_claimed(); }

    bool run_next(void* arena) noexcept override {
      auto [first, count] = launch_.has_failed() ? Shares::Claim{} : launch_.shares_.claim(stretch_);
      if (count == 0) return false;
      const Code& kernel = launch_.kernel_;
      ir::Grid grid = launch_.grid_;
      uint64_t row = first / grid[0];
      abi::Context context{{static_cast<uint32_t>(first % grid[0]), static_cast<uint32_t>(row % grid[1]),
                            static_cast<uint32_t>(row / grid[1])},
                           grid,
                           streaming_bytes(kernel.description, launch_.programs_),
                           cache_,
                           &launch_.failure_,
                           this};
      while (count > 0 && !launch_.has_failed()) {
        uint64_t batch = std::min<uint64_t>(count, launch_.is_short_ ? count : watch_.allowance());
        run_programs(batch, context, arena);
        count -= batch;
        if (!launch_.is_short_ && !is_on_fiber()) tick(static_cast<int>(batch));
      }
      return true;
    }

    void run_programs(uint64_t count, abi::Context& context, void* arena) {
      abi::Entry entry = launch_.kernel_.entry;
      for (const uint64_t* arguments = launch_.arguments_; count > 0; --count) {
        if (const char* message = entry(arguments, &context, arena)) {
          if (launch_.stop(message)) launch_.failed_program_ = context.program;
          return;
        }
        for (size_t axis = 0; axis < 3 && ++context.program[axis] == context.grid[axis]; ++axis)
          context.program[axis] = 0;
      }
    }

    void tick(int steps) noexcept {
      if (!launch_.has_failed()) launch_.stop_if_thrown([&] { watch_.tick(steps); });
    }

    Launch& launch_;
    OperandCache* cache_;
    int stretch_;
    InterruptWatch watch_;
  };

 private:
  bool has_failed() const { return failure_.load(std::memory_order_relaxed) != nullptr; }

  /// Returns whether this is the first reason.
  bool stop(const char* reason) {
    const char* none = nullptr;
    return failure_.compare_exchange_strong(none, reason);
  }

  template <typename Action>
  void stop_if_thrown(const Action& action) noexcept {
    try {
      action();
    } catch (...) {
      stop("");
      if (!has_thrown_.exchange(true)) exception_ = std::current_exception();
    }
  }

  void serve() {
    thread_local Arena threads_arena;
    Arena spare;
    void* arena = (is_nested_ ? spare : threads_arena).reserve(kernel_.description.arena_bytes);
    if (arena == nullptr) return;
    OperandCache* cache = nullptr;
    if (size_t sites = kernel_.description.operand_sites; sites != 0 && !is_tiny_ && !is_nested_) {
      thread_local OperandCache threads_own;
      cache = &threads_own;
      cache->begin_launch(sites, history_);
    }
    bool is_caller = threads_ == 1 || pthread_equal(pthread_self(), caller_);
    RunningKernel running(kernel_.name);
    Worker worker(*this, cache, is_caller);
    if (!is_caller) ++busy_helpers_;
    worker.run_all(arena);
    if (cache) cache->end_launch(history_);
    finish_streaming();
    if (!is_caller)
      --busy_helpers_;
    else if (busy_helpers_ != 0 && has_interrupt_check())
      await_helpers(worker);
  }

  /// The pool would wait for them too, but could not be interrupted.
  void await_helpers(Worker& caller) const {
    using namespace std::chrono_literals;
    for (auto start = std::chrono::steady_clock::now(); busy_helpers_ != 0; caller.attend())
      std::chrono::steady_clock::now() - start < 10ms ? std::this_thread::yield() : std::this_thread::sleep_for(100us);
  }

  const Code& kernel_;
  OperandCache::History& history_;
  const uint64_t* arguments_;
  ir::Grid grid_;
  uint64_t programs_;
  bool is_tiny_;
  bool is_short_;   ///< Not worth reading the clock between its programs.
  bool is_nested_;  ///< A launch that this one interrupts has the threads, the arena and the cache.
  int threads_;
  pthread_t caller_ = threads_ == 1 ? pthread_t{} : pthread_self();
  std::atomic<const char*> failure_ = nullptr;
  Shares shares_;
  std::atomic<int> busy_helpers_ = 0;
  std::atomic<int> fibers_ = 0;
  ir::Grid failed_program_{};
  std::atomic<bool> has_thrown_ = false;
  std::exception_ptr exception_;
};

}  // namespace

struct Executable::Loaded {
  std::unique_ptr<Code> code;
  OperandCache::History history{};
};

Executable::Executable(std::unique_ptr<Code> code) : loaded_(new Loaded{std::move(code)}) {
  watch_for_stray_accesses();
}

Executable::~Executable() = default;

void Executable::run(std::span<const uint64_t> arguments, ir::Grid grid) const {
  if (arguments.size() != loaded_->code->description.parameters)
    fail(ErrorKind::Argument, "the kernel takes ", loaded_->code->description.parameters, " arguments, but got ",
         arguments.size());
  uint64_t programs = 0;
  if (__builtin_mul_overflow(uint64_t{grid[0]} * grid[1], uint64_t{grid[2]}, &programs))
    fail(ErrorKind::Argument, "the grid (", join(grid, ", "), ") has too many programs");
  if (programs > 0) Launch(*loaded_->code, loaded_->history, arguments.data(), grid, programs).run();
}

int Executable::most_resident() const {
  return loaded_->code->description.communicates == abi::Spinning ? available_threads() : Turns::most_resident;
}

const char* pause_program(void* worker, int32_t polls) noexcept {
  return static_cast<Launch::Worker*>(worker)->pause(polls != 0);
}

}  // namespace tegula::cpu
