#include "runtime/device.h"

#include <algorithm>
#include <vector>

#include "runtime/cuda/context.h"
#include "runtime/cuda/module.h"
#include "support/error.h"

namespace tegula::runtime {
namespace cuda {
namespace {

class CudaEvent : public Event {
 public:
  explicit CudaEvent(Context& context) : context_(context) {
    Context::Scope scope(context);
    context.check(driver().create_event(&event_, 0), "creating an event");
  }
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;
  ~CudaEvent() override {
    context_.clean_up([&] { driver().destroy_event(event_); });
  }

  void record(Stream stream) override {
    Context::Scope scope(context_);
    context_.check(driver().record_event(event_, stream_handle(stream)), "recording an event");
  }
  double seconds_since(const Event& earlier) const override {
    Context::Scope scope(context_);
    context_.check(driver().await_event(event_), "waiting for an event");
    float milliseconds = 0;
    context_.check(driver().elapsed_milliseconds(&milliseconds, static_cast<const CudaEvent&>(earlier).event_, event_),
                   "reading an event's time");
    return milliseconds / 1e3;
  }

 private:
  Context& context_;
  EventHandle event_ = nullptr;
};

DeviceProperties query_properties(int device) {
  auto attribute = [&](DeviceAttribute which) {
    int value = 0;
    driver().device_attribute(&value, which, device);
    return value;
  };
  char name[256] = {};
  driver().device_name(name, sizeof name - 1, device);
  using enum DeviceAttribute;
  return {.name = name,
          .capability = 10 * attribute(CapabilityMajor) + attribute(CapabilityMinor),
          .multiprocessors = attribute(MultiprocessorCount),
          .shared_bytes_per_block = attribute(OptInSharedBytesPerBlock),
          .registers_per_block = attribute(RegistersPerBlock),
          .l2_bytes = attribute(L2Bytes),
          .clock_khz = attribute(ClockRate),
          .memory_clock_khz = attribute(MemoryClockRate),
          .memory_bus_bits = attribute(MemoryBusWidth)};
}

class CudaDevice : public Device {
 public:
  explicit CudaDevice(int device) : context_(device), properties_(query_properties(device)) {}

  const DeviceProperties& properties() const override { return properties_; }
  std::unique_ptr<Module> load(const compiler::Artifact& artifact) override {
    return load_module(artifact, context_, properties_);
  }

  uint64_t allocate(size_t bytes) override {
    Context::Scope scope(context_);
    Address address = 0;
    context_.check(driver().allocate(&address, std::max<size_t>(bytes, 1)),
                   concat("allocating ", bytes, " bytes on the GPU").c_str());
    return address;
  }
  void release(uint64_t address) noexcept override {
    context_.clean_up([&] { driver().release(address); });
  }
  bool can_access(uint64_t host_address) override {
    Context::Scope scope(context_);
    Address mapped = 0;
    return driver().pointer_attribute(&mapped, PointerAttribute::DevicePointer, host_address) == success &&
           mapped == host_address;
  }
  void copy(uint64_t to, uint64_t from, size_t bytes, Stream stream) override {
    Context::Scope scope(context_);
    if (bytes != 0) context_.check(driver().copy(to, from, bytes, stream_handle(stream)), "copying memory");
  }
  void zero(uint64_t address, size_t bytes, Stream stream) override {
    Context::Scope scope(context_);
    if (bytes != 0) context_.check(driver().fill(address, 0, bytes, stream_handle(stream)), "clearing memory");
  }

  std::unique_ptr<Event> make_event() override { return std::make_unique<CudaEvent>(context_); }
  void synchronize() override {
    Context::Scope scope(context_);
    context_.check(driver().synchronize(), "waiting for the GPU");
  }

 private:
  Context context_;
  DeviceProperties properties_;
};

const std::vector<CudaDevice*>& all_devices() {
  static const auto* devices = [] {
    auto* made = new std::vector<CudaDevice*>;
    for (int ordinal = 0; ordinal < driver().devices; ++ordinal) {
      int device = ordinal;
      driver().device(&device, ordinal);
      made->push_back(new CudaDevice(device));
    }
    return made;
  }();
  return *devices;
}

}  // namespace
}  // namespace cuda

int cuda_device_count() { return cuda::driver().devices; }

Device& cuda_device(int ordinal) {
  const auto& devices = cuda::all_devices();
  if (ordinal >= 0 && ordinal < devices.size()) return *devices[ordinal];
  const std::string& problem = cuda::driver().problem;
  fail(ErrorKind::Device, "there is no GPU ", ordinal, ": ",
       problem.empty() ? concat("the driver sees ", devices.size()) : problem);
}

int current_cuda_ordinal() {
  int device = 0;
  return cuda_device_count() > 0 && cuda::driver().context_device(&device) == cuda::success ? device : 0;
}

int cuda_ordinal_of(uint64_t address) {
  using namespace cuda;
  MemoryType type = MemoryType::Host;
  int ordinal = -1;
  if (cuda_device_count() > 0 && driver().pointer_attribute(&type, PointerAttribute::MemoryType, address) == success &&
      type == MemoryType::Device)
    driver().pointer_attribute(&ordinal, PointerAttribute::DeviceOrdinal, address);
  return ordinal;
}

}  // namespace tegula::runtime
