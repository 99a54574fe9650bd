#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "cpu/executable.h"
#include "cpu/threads.h"
#include "interpreter/interpreter.h"
#include "ir/text.h"
#include "runtime/device.h"
#include "runtime/hip/code_object.h"
#include "simulator/simulator.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::runtime {
namespace {

void* pointer_to(uint64_t address) { return reinterpret_cast<void*>(address); }

void check_residency(const Launch& launch, int at_once) {
  const ir::Grid& grid = launch.grid;
  if (launch.mode.cooperative && (grid[0] > at_once || uint64_t{grid[1]} * grid[2] > at_once / grid[0]))
    fail(ErrorKind::Argument, "a cooperative launch needs its whole grid (", join(grid, ", "),
         ") resident, but this target runs ", at_once, " at once");
}

class CpuModule : public Module {
 public:
  explicit CpuModule(const compiler::Artifact& artifact) : executable_(artifact.code) {}

  void run(const Launch& launch, std::span<const ir::TensorMap>) const override {
    if (launch.mode.cooperative) check_residency(launch, cpu::available_threads());
    executable_.run(launch.arguments, launch.grid);
  }

 private:
  cpu::Executable executable_;
};

class InterpretedModule : public Module {
 public:
  explicit InterpretedModule(const compiler::Artifact& artifact) : function_(ir::parse(artifact.code)) {}

  void run(const Launch& launch, std::span<const ir::TensorMap>) const override {
    check_residency(launch, 1);
    interpreter::run(function_, launch.arguments, launch.grid);
  }

 private:
  ir::Function function_;
};

simulator::Machine simulated_machine(const compiler::Target& target) {
  using enum simulator::Machine;
  return !target.is_amd() ? Nvidia : target.gfx == 0x90a ? Gfx90a : Gfx942;
}

class SimulatedModule : public Module {
 public:
  explicit SimulatedModule(const compiler::Artifact& artifact)
      : function_(ir::parse(artifact.code)),
        machine_(simulated_machine(artifact.target)),
        entry_registers_(artifact.max_registers),
        checks_storage_(!artifact.uses_raw_pointers),
        usage_{artifact.registers, artifact.spill_bytes, round_up(resident_blocks, function_.cluster)} {
    if (!artifact.listing("hsaco").empty()) hip::check_code_object(artifact, function_);
  }

  void run(const Launch& launch, std::span<const ir::TensorMap> tensor_maps) const override {
    check_residency(launch, 1);
    std::vector<simulator::Storage> allowed;
    if (checks_storage_)
      for (const Storage& storage : launch.storage) allowed.push_back({storage.begin, storage.end});
    simulator::run(function_, {launch.arguments, tensor_maps, launch.grid, allowed, entry_registers_, machine_});
  }
  Usage usage() const override { return usage_; }
  bool checks_storage() const override { return checks_storage_; }

 private:
  /// Few and odd, so that small tests already send persistent blocks round their loop, and unevenly.
  static constexpr int resident_blocks = 3;

  ir::Function function_;
  simulator::Machine machine_;
  int entry_registers_;
  bool checks_storage_;
  Usage usage_;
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

  std::unique_ptr<Module> load(const compiler::Artifact& artifact) override {
    switch (artifact.target.backend) {
      case compiler::Backend::Cpu: return std::make_unique<CpuModule>(artifact);
      case compiler::Backend::Interpreter: return std::make_unique<InterpretedModule>(artifact);
      case compiler::Backend::Simulator: return std::make_unique<SimulatedModule>(artifact);
      case compiler::Backend::Nvidia:
      case compiler::Backend::Amd: break;
    }
    fail(ErrorKind::Argument, artifact.name, " was compiled for ", artifact.target, " and cannot run on host memory");
  }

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

  std::unique_ptr<Event> make_event() override { return std::make_unique<HostEvent>(); }
  void synchronize() override {}

 private:
  DeviceProperties properties_{.name = "CPU", .multiprocessors = cpu::available_threads()};
};

}  // namespace

Device& host_device() {
  static Device* device = new HostDevice;
  return *device;
}

}  // namespace tegula::runtime
