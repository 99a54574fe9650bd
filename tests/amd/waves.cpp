// Runs the LLVM IR of an AMD kernel on the host: a coroutine for each thread, and AMD's intrinsics as its manuals
// describe them. waves.py has turned each intrinsic into a call of `intrinsic`, with its operands in slots.

#include <ucontext.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace {

constexpr int lanes = 64;
constexpr size_t stack_bytes = 1 << 19;

/// The result comes first, then the operands.
struct Slot {
  unsigned char bytes[64];

  template <typename T = uint32_t>
  T& as(int index = 0) {
    return reinterpret_cast<T*>(bytes)[index];
  }
};

struct Thread {
  ucontext_t context;
  std::unique_ptr<char[]> stack{new char[stack_bytes]};
  bool is_done = false;
  std::string_view waits_at;
  Slot* slots = nullptr;
};

/// A buffer's base and size.
using Resource = std::pair<uint64_t, uint64_t>;

struct Launch {
  void (*entry)(const uint64_t*);
  const uint64_t* arguments;
  uint32_t grid[3];
  uint32_t program[3];
  std::vector<unsigned char> shared;
  std::vector<Thread> threads;
  std::deque<Resource> resources;
  int current = 0;
  ucontext_t scheduler;
  std::string error;
} launch;

void give_way() { swapcontext(&launch.threads[launch.current].context, &launch.scheduler); }

void fail(std::string_view what, std::string_view name = "") {
  launch.error = std::string(what) + std::string(name);
  give_way();
}

double from_fnuz(uint8_t bits, int fraction_bits) {
  int bias = fraction_bits == 3 ? 8 : 16, exponent = (bits & 0x7F) >> fraction_bits;
  int digits = (bits & ((1 << fraction_bits) - 1)) | (exponent ? 1 << fraction_bits : 0);
  return bits == 0x80 ? NAN : std::ldexp(bits & 0x80 ? -digits : digits, std::max(exponent, 1) - bias - fraction_bits);
}

uint8_t to_fnuz(float number, int fraction_bits) {
  if (!(std::abs(number) <= from_fnuz(0x7F, fraction_bits))) return 0x80;
  auto distance = [&](int code) { return std::abs(from_fnuz(code, fraction_bits) - std::abs(number)); };
  int best = 0;
  for (int code = 1; code < 0x80; ++code)
    if (distance(code) < distance(best) || (distance(code) == distance(best) && code % 2 == 0)) best = code;
  return best != 0 && number < 0 ? best | 0x80 : best;
}

/// Element `index` of a lane's share of the first or second factor.
double factor(std::string_view name, Slot& slot, int side, int index) {
  if (name.ends_with("i8")) return slot.as<int8_t>(index);
  if (name.ends_with('8')) return from_fnuz(slot.as<uint8_t>(index), name[name.size() - 7 + 4 * side] == 'f' ? 3 : 2);
  if (name.ends_with("bf16.1k")) return std::bit_cast<float>(uint32_t{slot.as<uint16_t>(index)} << 16);
  if (name.ends_with("f16")) return slot.as<_Float16>(index);
  if (name.ends_with("xf32")) return std::bit_cast<float>(slot.as(index) & 0xFFFFE000);
  return name.ends_with("f64") ? slot.as<double>(index) : slot.as<float>(index);
}

void multiply(std::string_view name, Thread* wave) {
  int size = 0, depth = 0;
  std::sscanf(name.data(), "mfma.%*3s.%*dx%dx%d", &size, &depth);
  int share = size * depth / lanes;
  std::vector<double> factors[2];
  for (int side : {0, 1})
    for (int i = 0; i < size * depth; ++i)
      factors[side].push_back(
          factor(name, wave[i / depth + size * (i % depth / share)].slots[1 + side], side, i % share));
  bool is_double = name.starts_with("mfma.f64");
  for (int row = 0; row < size; ++row)
    for (int column = 0; column < size; ++column) {
      double sum = 0;
      for (int k = 0; k < depth; ++k) sum += factors[0][row * depth + k] * factors[1][column * depth + k];
      int group = is_double ? row % 4 : row / 4 % (lanes / size);
      int number = is_double ? row / 4 : row % 4 + (size == 32 ? row / 8 * 4 : 0);
      Slot* slots = wave[column + size * group].slots;
      if (is_double) slots[0].as<double>(number) = slots[3].as<double>(number) + sum;
      if (name.starts_with("mfma.f32"))
        slots[0].as<float>(number) = static_cast<float>(slots[3].as<float>(number) + sum);
      if (name.starts_with("mfma.i32")) slots[0].as(number) = slots[3].as(number) + static_cast<int32_t>(sum);
    }
}

/// -1 if there is none.
int neighbour(int lane, uint32_t pattern) {
  int row = lane & ~15, place = lane & 15, step = pattern & 15;
  if (pattern < 0x100) return (lane & ~3) | (pattern >> 2 * (lane & 3) & 3);
  if (pattern < 0x110) return place + step < 16 ? lane + step : -1;
  if (pattern < 0x120) return place >= step ? lane - step : -1;
  if (pattern < 0x130) return row | ((place - step) & 15);
  if (pattern == 0x130) return lane < lanes - 1 ? lane + 1 : -1;
  if (pattern == 0x138) return lane - 1;
  launch.error = "an unknown pattern of lanes";
  return -1;
}

void run_in_wave(std::string_view name, Thread* wave) {
  if (name.starts_with("mfma")) return multiply(name, wave);
  uint64_t ballot = 0;
  for (int lane = 0; lane < lanes && name.starts_with("ballot"); ++lane)
    ballot |= uint64_t{wave[lane].slots[1].as<uint8_t>() & 1U} << lane;
  for (int lane = 0; lane < lanes; ++lane) {
    Slot* own = wave[lane].slots;
    own[0].as<uint64_t>() = ballot;
    if (name.starts_with("readfirstlane")) own[0] = wave[0].slots[1];
    if (name.starts_with("readlane")) own[0] = wave[own[2].as()].slots[1];
    if (name == "ds.bpermute") own[0] = wave[own[1].as() / 4 % lanes].slots[2];
    if (uint32_t masks = own[2].as(); name == "ds.swizzle")
      own[0] = wave[(lane & 32) | ((((lane & masks) | masks >> 5) ^ masks >> 10) & 31)].slots[1];
    if (name.starts_with("update.dpp")) {
      int source = neighbour(lane, own[3].as());
      bool is_enabled = own[4].as() >> lane / 16 & own[5].as() >> lane % 16 / 4 & 1;
      own[0] = !is_enabled ? own[1] : source >= 0 ? wave[source].slots[2] : own[6].as<uint8_t>() & 1 ? Slot() : own[1];
    }
  }
}

/// Lets a group of threads go on if all that are left wait at one such op. Returns whether it did.
bool release(Thread* first, size_t count, bool at_barrier) {
  Thread* last = first + count;
  Thread* waiting = std::find_if(first, last, [](Thread& thread) { return !thread.is_done; });
  if (waiting == last || waiting->waits_at.empty() || (waiting->waits_at == "s.barrier") != at_barrier) return false;
  auto has_arrived = [&](Thread& thread) {
    return thread.waits_at == waiting->waits_at || (at_barrier && thread.is_done);
  };
  if (!std::all_of(first, last, has_arrived)) return false;
  if (!at_barrier) run_in_wave(waiting->waits_at, first);
  for (; first != last; ++first) first->waits_at = {};
  return true;
}

void run_thread() {
  launch.entry(launch.arguments);
  launch.threads[launch.current].is_done = true;
}

void run_block() {
  std::ranges::fill(launch.shared, 0xFF);
  launch.resources.clear();
  for (Thread& thread : launch.threads) {
    thread.is_done = false;
    getcontext(&thread.context);
    thread.context.uc_stack = {.ss_sp = thread.stack.get(), .ss_flags = 0, .ss_size = stack_bytes};
    thread.context.uc_link = &launch.scheduler;
    makecontext(&thread.context, run_thread, 0);
  }
  // Each wave runs as far ahead of the next as it can.
  do {
    for (int first = 0; first < std::ssize(launch.threads); first += lanes) do {
        for (launch.current = first; launch.current < first + lanes && launch.error.empty(); ++launch.current)
          if (Thread& thread = launch.threads[launch.current]; !thread.is_done && thread.waits_at.empty())
            swapcontext(&launch.scheduler, &thread.context);
      } while (release(&launch.threads[first], lanes, false));
  } while (release(launch.threads.data(), launch.threads.size(), true));
  if (launch.error.empty() && !std::ranges::all_of(launch.threads, &Thread::is_done))
    launch.error = "threads wait for ever";
}

void access_buffer(Slot* operands, Slot& data, int bytes, bool is_store) {
  uint64_t offset = uint64_t{operands[1].as()} + operands[2].as();
  auto [base, size] = *operands[0].as<const Resource*>();
  auto* address = reinterpret_cast<unsigned char*>(base + offset);
  if (!is_store) data = {};
  if (offset + bytes > size) return;
  // LLVM may shorten a load of four words to three.
  if (reinterpret_cast<uint64_t>(address) % (bytes & -bytes) != 0) fail("a misaligned access");
  is_store ? std::memcpy(address, data.bytes, bytes) : std::memcpy(data.bytes, address, bytes);
}

template <typename Real>
bool run_float_op(std::string_view name, Slot* slots) {
  Real x = slots[1].as<Real>();
  int exponent = 0;
  Real fraction = std::frexp(x, &exponent);
  auto give = [&](std::string_view prefix, auto result) {
    if (name.starts_with(prefix)) slots[0].as<decltype(result)>() = result;
    return name.starts_with(prefix);
  };
  Real y = slots[2].as<Real>(), z = slots[3].as<Real>();
  return give("rcp.", 1 / x) || give("rsq.", Real(1 / std::sqrt(double{x}))) || give("sqrt.", std::sqrt(x)) ||
         give("exp2.", std::exp2(x)) || give("log.", std::log2(x)) || give("frexp.mant.", fraction) ||
         give("frexp.exp.", std::isfinite(x) ? exponent : 0) ||
         give("fract.", std::isfinite(x) ? std::min(x - std::floor(x), std::nextafter(Real{1}, Real{0})) : Real{NAN}) ||
         give("fmed3.", std::isnan(x) ? std::fmin(y, z) : std::fmax(std::fmin(x, y), std::fmin(std::fmax(x, y), z)));
}

void run_in_thread(std::string_view name, Slot* slots, int bytes) {
  uint32_t& result = slots[0].as();
  if (name == "workitem.id.x") {
    result = launch.current;
  } else if (name.starts_with("workgroup.id.")) {
    result = launch.program[name.back() - 'x'];
  } else if (name == "implicitarg.ptr") {
    slots[0].as<void*>() = launch.grid;
  } else if (name.starts_with("readfirstlane.p")) {
    slots[0] = slots[1];  // Of a buffer's base, which the simulator has seen to be uniform.
  } else if (name.starts_with("make.buffer.rsrc")) {
    slots[0].as<void*>() = &launch.resources.emplace_back(slots[1].as<uint64_t>(), slots[3].as<uint64_t>());
  } else if (name.starts_with("raw.ptr.buffer.")) {
    bool is_store = name.starts_with("raw.ptr.buffer.store");
    access_buffer(slots + 1 + is_store, slots[is_store], bytes, is_store);
  } else if (name.starts_with("cvt.f32.")) {
    slots[0].as<float>() = from_fnuz(slots[1].as<uint8_t>(slots[2].as()), name.ends_with("fp8") ? 3 : 2);
  } else if (name.starts_with("cvt.pk.")) {
    for (int i : {0, 1}) slots[0].as<uint8_t>(i) = to_fnuz(slots[1 + i].as<float>(), name.ends_with("fp8.f32") ? 3 : 2);
  } else if (name == "perm") {
    uint64_t both = uint64_t{slots[1].as()} << 32 | slots[2].as();
    for (int i = 0; i < 4; ++i) slots[0].as<uint8_t>(i) = both >> 8 * slots[3].as<uint8_t>(i);
  } else if (name != "sched.barrier" &&
             !(name.ends_with("f64") ? run_float_op<double> : run_float_op<float>)(name, slots)) {
    fail("no model of ", name);
  }
}

}  // namespace

extern "C" {

/// `bytes` is the size of a buffer access.
void intrinsic(const char* text, Slot* slots, int bytes) {
  std::string_view name = text;
  for (std::string_view prefix :
       {"mfma.", "ballot.", "readlane.", "readfirstlane.i", "ds.", "update.dpp", "s.barrier", "wave.barrier"})
    if (name.starts_with(prefix)) {
      launch.threads[launch.current].waits_at = name;
      launch.threads[launch.current].slots = slots;
      return give_way();
    }
  run_in_thread(name, slots, bytes);
}

void* shared_memory(uint64_t address) {
  if (static_cast<uint32_t>(address) >= launch.shared.size()) fail("an address outside shared memory");
  return &launch.shared[static_cast<uint32_t>(address)];
}

/// Returns what went wrong; empty if nothing did.
const char* run_grid(void (*entry)(const uint64_t*), const uint64_t* arguments, const uint32_t* grid, int threads,
                     int shared_bytes) {
  launch = {.entry = entry, .arguments = arguments, .grid = {grid[0], grid[1], grid[2]}};
  launch.shared.resize(shared_bytes);
  launch.threads.resize(threads);
  auto& [x, y, z] = launch.program;
  for (z = 0; z < grid[2]; ++z)
    for (y = 0; y < grid[1]; ++y)
      for (x = 0; x < grid[0] && launch.error.empty(); ++x) run_block();
  return launch.error.c_str();
}
}
