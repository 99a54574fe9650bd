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
#undef TEGULA_FIND
  if (!find.missing.empty()) {
    problem = concat("the NVIDIA driver lacks ", find.missing, "; Tegula needs one for CUDA 12 or later");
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

const Driver& driver() {
  // Never destroyed: modules may be unloaded while the process exits.
  static const Driver* loaded = new Driver;
  return *loaded;
}

}  // namespace tegula::runtime::cuda
