#include "runtime/cuda/driver.h"

#include <dlfcn.h>

#include "support/text.h"

namespace tegula::runtime::cuda {

Driver::Driver() {
  SymbolFinder find{dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL)};
  if (!find.library) {
    problem = concat("the NVIDIA driver is not installed (", dlerror(), ")");
    return;
  }
#define TEGULA_FIND(member, symbol, ...) find(member, #symbol);
  TEGULA_GPU_FUNCTIONS(TEGULA_FIND)
  TEGULA_CUDA_FUNCTIONS(TEGULA_FIND)
  std::string missing = find.missing;
  TEGULA_GREEN_FUNCTIONS(TEGULA_FIND)
#undef TEGULA_FIND
  if (!missing.empty()) {
    problem = concat("the NVIDIA driver lacks ", missing, "; Tegula needs one for CUDA 12 or later");
  } else if (Result result = start(); result != success) {
    problem = concat("the NVIDIA driver did not start: ", describe(result));
  } else if (devices == 0) {
    problem = "the NVIDIA driver sees none";
  }
}

std::string Driver::describe(Result result) const {
  const char* text = nullptr;
  error_string(result, &text);
  return concat(text ? text : "unknown error", " (CUDA error ", result, ")");
}

DeviceProperties Driver::properties(int device) const {
  auto attribute = [&](DeviceAttribute which) {
    int value = 0;
    device_attribute(&value, which, device);
    return value;
  };
  char name[256] = {};
  device_name(name, sizeof name - 1, device);
  using enum DeviceAttribute;
  int capability = 10 * attribute(CapabilityMajor) + attribute(CapabilityMinor);
  return {.name = name,
          .architecture = concat("sm_", capability),
          .capability = capability,
          .lanes = 32,
          .multiprocessors = attribute(MultiprocessorCount),
          .shared_bytes_per_block = attribute(OptInSharedBytesPerBlock),
          .registers_per_block = attribute(RegistersPerBlock),
          .l2_bytes = attribute(L2Bytes),
          .clock_khz = attribute(ClockRate),
          .memory_clock_khz = attribute(MemoryClockRate),
          .memory_bus_bits = attribute(MemoryBusWidth)};
}

ContextHandle Driver::context_of(StreamHandle stream) const {
  ContextHandle context = nullptr;
  return stream_context(stream, &context) == success ? context : nullptr;
}

int Driver::partition_size(StreamHandle stream) const {
  GreenContextHandle green = nullptr;
  if (!stream_green_context || stream_green_context(stream, &green) != success || !green) return 0;
  Resource resource{};
  return green_resource(green, &resource, ResourceKind::Multiprocessors) == success
             ? static_cast<int>(resource.multiprocessors)
             : 0;
}

int Driver::multiprocessor_limit() const {
  Affinity affinity{};
  return context_affinity(&affinity, AffinityKind::Multiprocessors) == success
             ? static_cast<int>(affinity.multiprocessors)
             : 0;
}

const Driver& driver() {
  // Never destroyed: memory may be freed while the process exits.
  static const Driver* loaded = new Driver;
  return *loaded;
}

}  // namespace tegula::runtime::cuda
