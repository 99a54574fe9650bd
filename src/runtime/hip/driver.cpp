#include "runtime/hip/driver.h"

#include <charconv>
#include <cstring>

#include "runtime/hip/library.h"
#include "support/text.h"

namespace tegula::runtime::hip {
namespace {

// HIP has only a current device, whose number stands in for a context. No handle is null.
ContextHandle context_for(int device) { return reinterpret_cast<ContextHandle>(static_cast<intptr_t>(device) + 1); }
int device_of(ContextHandle context) { return static_cast<int>(reinterpret_cast<intptr_t>(context) - 1); }

}  // namespace

Driver::Driver() {
  record_flags |= host_alloc_coherent;
  SymbolFinder find{open_library(problem)};
  if (!find.library) return;
#define TEGULA_FIND(member, cuda_symbol, symbol, parameters) find(member, #symbol);
  TEGULA_GPU_FUNCTIONS(TEGULA_FIND)
#undef TEGULA_FIND
#define TEGULA_FIND(member, symbol, parameters) find(member, #symbol);
  TEGULA_HIP_FUNCTIONS(TEGULA_FIND)
#undef TEGULA_FIND
  find(error_string, "hipGetErrorString");

  Result result = find.missing.empty() ? start() : success;
  if (result != success) {
    problem = concat("AMD's HIP did not start: ", describe(result));
  } else if (version < oldest_version) {
    devices = 0;
    problem = "AMD's HIP is too old; Tegula needs ROCm 6 or later";
  } else if (devices == 0) {
    problem = "AMD's HIP sees none";
  }
}

std::string Driver::describe(Result result) const {
  const char* text = error_string(result);
  return concat(text ? text : "unknown error", " (HIP error ", result, ")");
}

/// HIP keeps each thread's last error, and PyTorch would take ours for that of its next launch.
bool Driver::worked(Result result) const {
  if (result != success) take_last_error();
  return result == success;
}

DeviceProperties Driver::properties(int device) const {
  auto attribute = [&](DeviceAttribute which) {
    int value = 0;
    worked(device_attribute(&value, which, device));
    return value;
  };
  DeviceRecord record{};
  worked(device_record(&record, device));
  std::string architecture(record.architecture, std::strcspn(record.architecture, ":"));
  int gfx = -1;
  if (architecture.starts_with("gfx"))
    std::from_chars(architecture.data() + 3, architecture.data() + architecture.size(), gfx, 16);
  using enum DeviceAttribute;
  return {.name = record.name,
          .architecture = architecture,
          .gfx = gfx,
          .lanes = attribute(WarpSize),
          .multiprocessors = attribute(MultiprocessorCount),
          .shared_bytes_per_block = attribute(SharedBytesPerBlock),
          .registers_per_block = attribute(RegistersPerBlock),
          .l2_bytes = attribute(L2Bytes),
          .clock_khz = attribute(ClockRate),
          .memory_clock_khz = attribute(MemoryClockRate),
          .memory_bus_bits = attribute(MemoryBusWidth)};
}

Result Driver::retain_context(ContextHandle* context, int device) const {
  *context = context_for(device);
  return success;
}

Result Driver::current_context(ContextHandle* context) const {
  int device = 0;
  Result result = current_device(&device);
  *context = context_for(device);
  return result;
}

Result Driver::current_context_id(ContextId* id) const {
  int device = 0;
  Result result = current_device(&device);
  *id = device;
  return result;
}

Result Driver::set_context(ContextHandle context) const { return set_device(device_of(context)); }

const Driver& driver() {
  // Never destroyed: memory may be freed while the process exits.
  static const Driver* loaded = new Driver;
  return *loaded;
}

}  // namespace tegula::runtime::hip
