#include <vector>

#include "api/devices.h"
#include "api/errors.h"
#include "runtime/target_choice.h"

struct tegula_buffer {
  tegula_device* device;
  tegula::api::Allocation memory;
};

namespace tegula::api {
namespace {

tegula_device* cpu() {
  static auto* device = new tegula_device{runtime::host_device(), "cpu", "cpu", launch::on_host};
  return device;
}

/// Starts the driver, which a program that asks only for the CPU is spared.
const std::vector<tegula_device*>& gpus() {
  static const auto* devices = [] {
    auto* found = new std::vector<tegula_device*>;
    for (int ordinal = 0; ordinal < runtime::gpu_count(); ++ordinal) {
      runtime::Device& device = runtime::gpu_device(ordinal);
      const std::string& architecture = device.properties().architecture;
      auto place = static_cast<launch::Place>(ordinal);
      found->push_back(new tegula_device{device, launch::name_of(place), architecture, place});
    }
    return found;
  }();
  return *devices;
}

tegula_device* find_device(std::string_view name) {
  if (name == "cpu") return cpu();
  std::string known = "cpu";
  for (tegula_device* gpu : gpus()) {
    // As in PyTorch, "cuda" also stands for AMD's cards.
    for (const std::string& its : {gpu->name, "cuda" + gpu->name.substr(gpu->name.find(':'))})
      if (its == name || its == concat(name, ":0")) return gpu;
    known += concat(", ", gpu->name);
  }
  if (gpus().empty()) known += concat(", and no GPU: ", runtime::gpu_problem());
  fail(ErrorKind::Device, "there is no device '", name, "'; this machine has ", known);
}

uint64_t address_in(const tegula_buffer* buffer, size_t offset, size_t size) {
  const Allocation& memory = required(buffer, "the buffer")->memory;
  if (offset > memory.size() || size > memory.size() - offset)
    fail(ErrorKind::Argument, size, " bytes at offset ", offset, " do not fit a buffer of ", memory.size(), " bytes");
  return memory.address() + offset;
}

void copy(runtime::Device& device, uint64_t to, uint64_t from, size_t size, tegula_stream stream) {
  if (size != 0 && (to == 0 || from == 0)) fail(ErrorKind::Argument, "the memory to copy is NULL");
  device.copy(to, from, size, address_of(stream));
  launch::await(device, address_of(stream));
}

}  // namespace
}  // namespace tegula::api

using namespace tegula;
using namespace tegula::api;

size_t tegula_device_count() { return 1 + gpus().size(); }

tegula_device* tegula_device_at(size_t index) {
  return index == 0 ? cpu() : index <= gpus().size() ? gpus()[index - 1] : nullptr;
}

tegula_error* tegula_device_find(const char* name, tegula_device** device) {
  return guarded([&] {
    required(device, "the place for the device");
    *device = name ? find_device(name) : runtime::host_target_requested() || gpus().empty() ? cpu() : gpus()[0];
  });
}

const char* tegula_device_name(const tegula_device* device) { return device->name.c_str(); }
const char* tegula_device_model(const tegula_device* device) { return device->device.properties().name.c_str(); }
const char* tegula_device_target(const tegula_device* device) { return device->target.c_str(); }
int32_t tegula_device_processors(const tegula_device* device) { return device->device.properties().multiprocessors; }

tegula_error* tegula_device_synchronize(tegula_device* device) {
  return guarded([&] { required(device, "the device")->device.synchronize(); });
}

tegula_error* tegula_buffer_allocate(tegula_device* device, size_t size, tegula_buffer** buffer) {
  return guarded([&] {
    required(buffer, "the place for the buffer");
    runtime::Device& owner = required(device, "the device")->device;
    std::unique_ptr<tegula_buffer> made(new tegula_buffer{device, {owner, size}});
    owner.zero(made->memory.address(), size, 0);
    launch::await(owner, 0);  // The caller's streams need not wait for the default one.
    *buffer = made.release();
  });
}

void tegula_buffer_free(tegula_buffer* buffer) { delete buffer; }
void* tegula_buffer_address(const tegula_buffer* buffer) { return reinterpret_cast<void*>(buffer->memory.address()); }
size_t tegula_buffer_size(const tegula_buffer* buffer) { return buffer->memory.size(); }
tegula_device* tegula_buffer_device(const tegula_buffer* buffer) { return buffer->device; }

tegula_error* tegula_buffer_write(tegula_buffer* buffer, size_t offset, const void* from, size_t size,
                                  tegula_stream stream) {
  return guarded([&] {
    uint64_t to = address_in(buffer, offset, size);
    copy(buffer->device->device, to, address_of(from), size, stream);
  });
}

tegula_error* tegula_buffer_read(const tegula_buffer* buffer, size_t offset, void* to, size_t size,
                                 tegula_stream stream) {
  return guarded([&] {
    uint64_t from = address_in(buffer, offset, size);
    copy(buffer->device->device, address_of(to), from, size, stream);
  });
}
