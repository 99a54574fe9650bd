#include "launch/caller.h"

#include "support/error.h"

namespace tegula::launch {

std::string name_of(Place place) {
  return place < 0 ? "cpu" : concat(runtime::gpu_vendor() == runtime::GpuVendor::Amd ? "hip:" : "cuda:", place);
}

void await(runtime::Device& device, runtime::Stream stream) {
  std::unique_ptr<runtime::Event> event = device.make_event();
  event->record(stream);
  event->seconds_since(*event);
}

Scratch Caller::borrow(Place place, size_t bytes) const {
  runtime::Device* device = &device_at(place);
  try {
    uint64_t address = device->allocate(bytes);
    return {address, std::shared_ptr<void>(nullptr, [=](void*) { device->release(address); })};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Device) throw;
    return {};
  }
}

}  // namespace tegula::launch
