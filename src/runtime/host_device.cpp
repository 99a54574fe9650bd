#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "runtime/cpu/executable.h"
#include "runtime/cpu/threads.h"
#include "runtime/host_modules.h"
#include "support/error.h"

namespace tegula::runtime {
namespace {

void* pointer_to(uint64_t address) { return reinterpret_cast<void*>(address); }

class CpuModule : public Module {
 public:
  explicit CpuModule(std::unique_ptr<cpu::Code> code) : executable_(std::move(code)) {}

  void run(const Launch& launch, std::span<const ir::TensorMap>) const override {
    if (launch.mode.cooperative) check_residency(launch, executable_.most_resident());
    executable_.run(launch.arguments, launch.grid);
  }

 private:
  cpu::Executable executable_;
};

class HostEvent : public Event {
 public:
  void record(Stream) override { time_ = std::chrono::steady_clock::now(); }
  double seconds_since(const Event& earlier) const override {
    return std::chrono::duration<double>(time_ - static_cast<const HostEvent&>(earlier).time_).count();
  }

 private:
  std::chrono::steady_clock::time_point time_;
};

class HostDevice : public Device {
 public:
  const DeviceProperties& properties() const override { return properties_; }

  std::unique_ptr<Module> load(const compiler::Artifact& artifact) override { return load_on_host(artifact); }

  uint64_t allocate(size_t bytes) override {
    void* memory = nullptr;
    if (posix_memalign(&memory, 256, std::max<size_t>(bytes, 1)) != 0)
      fail(ErrorKind::Device, "out of host memory: cannot allocate ", bytes, " bytes");
    return reinterpret_cast<uint64_t>(memory);
  }
  void release(uint64_t address) noexcept override { std::free(pointer_to(address)); }
  bool can_access(uint64_t) override { return true; }
  void copy(uint64_t to, uint64_t from, size_t bytes, Stream) override {
    if (bytes != 0) std::memmove(pointer_to(to), pointer_to(from), bytes);
  }
  void zero(uint64_t address, size_t bytes, Stream) override {
    if (bytes != 0) std::memset(pointer_to(address), 0, bytes);
  }

  void order(Stream, Stream) override {}
  bool is_capturing(Stream) override { return false; }

  std::unique_ptr<Event> make_event() override { return std::make_unique<HostEvent>(); }
  void synchronize() override {}

 private:
  DeviceProperties properties_{.name = "CPU", .multiprocessors = cpu::available_threads()};
};

}  // namespace

void check_residency(const Launch& launch, int at_once) {
  const ir::Grid& grid = launch.grid;
  if (launch.mode.cooperative && (grid[0] > at_once || uint64_t{grid[1]} * grid[2] > at_once / grid[0]))
    fail(ErrorKind::Argument, "a cooperative launch needs its whole grid (", join(grid, ", "),
         ") resident, but this target runs ", at_once, " at once");
}

std::unique_ptr<Module> cpu_module(const std::string& name, std::unique_ptr<cpu::Code> code) {
  code->name = name;
  return std::make_unique<CpuModule>(std::move(code));
}

Device& host_device() {
  static Device* device = new HostDevice;
  return *device;
}

}  // namespace tegula::runtime
