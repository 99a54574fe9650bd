#include "cpu/executable.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "cpu/operand_cache.h"
#include "cpu/shares.h"
#include "cpu/threads.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::cpu {
namespace {

/// A launch that touches fewer elements than this ends before another thread could be of help.
constexpr uint64_t tiny_work = 1 << 16;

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

/// At least so many bytes that belong to the calling thread; null if memory is short.
void* thread_arena(size_t bytes) {
  thread_local std::unique_ptr<void, decltype(&std::free)> memory(nullptr, std::free);
  thread_local size_t capacity = 0;
  if (bytes > capacity) {
    bytes = round_up(static_cast<int64_t>(bytes), abi::arena_alignment);
    memory.reset(std::aligned_alloc(abi::arena_alignment, bytes));
    capacity = memory ? bytes : 0;
    // Idle lanes compute on whatever lies next to a tile, and subnormal garbage would be slow.
    if (memory) std::memset(memory.get(), 0, bytes);
  }
  return memory.get();
}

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
        threads_(programs == 1 || is_tiny_ ? 1 : static_cast<int>(std::min<uint64_t>(available_threads(), programs))),
        shares_(programs, threads_, kernel.description.communicates) {}

  void run() {
    run_on_threads(threads_, [](void* launch) { static_cast<Launch*>(launch)->serve(); }, this);
    if (const char* location = failure_) {
      fail(ErrorKind::Fault, location, ": assertion failed in program (", join(failed_program_, ", "),
           "): ", location + std::strlen(location) + 1);
    }
    if (!shares_.all_claimed())
      fail(ErrorKind::OutOfResources, "no memory for a kernel's ", kernel_.description.arena_bytes, " bytes of tiles");
  }

 private:
  void serve() {
    void* arena = thread_arena(kernel_.description.arena_bytes);
    if (arena == nullptr) return;
    OperandCache* cache = nullptr;
    if (size_t sites = kernel_.description.operand_sites; sites != 0 && !is_tiny_) {
      thread_local OperandCache threads_own;
      cache = &threads_own;
      cache->begin_launch(sites, history_);
    }
    for (int stretch = shares_.join(); failure_ == nullptr;) {
      auto [first, count] = shares_.claim(stretch);
      if (count == 0) break;
      run_programs(first, count, arena, cache);
    }
    if (cache) cache->end_launch(history_);
    finish_streaming();
  }

  void run_programs(uint64_t first, uint64_t count, void* arena, OperandCache* cache) {
    uint64_t row = first / grid_[0];
    abi::Context context{{static_cast<uint32_t>(first % grid_[0]), static_cast<uint32_t>(row % grid_[1]),
                          static_cast<uint32_t>(row / grid_[1])},
                         grid_,
                         streaming_bytes(kernel_.description, programs_),
                         cache,
                         &failure_};
    for (; count > 0; --count) {
      if (const char* message = kernel_.entry(arguments_, &context, arena)) {
        const char* none = nullptr;
        if (failure_.compare_exchange_strong(none, message)) failed_program_ = context.program;
        return;
      }
      for (size_t axis = 0; axis < grid_.size() && ++context.program[axis] == grid_[axis]; ++axis)
        context.program[axis] = 0;
    }
  }

  const Code& kernel_;
  OperandCache::History& history_;
  const uint64_t* arguments_;
  ir::Grid grid_;
  uint64_t programs_;
  bool is_tiny_;
  int threads_;
  Shares shares_;
  std::atomic<const char*> failure_ = nullptr;
  ir::Grid failed_program_{};
};

}  // namespace

struct Executable::Loaded {
  std::unique_ptr<Code> code;
  OperandCache::History history{};
};

Executable::Executable(std::unique_ptr<Code> code) : loaded_(new Loaded{std::move(code)}) {}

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

}  // namespace tegula::cpu
