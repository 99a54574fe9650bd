#include "runtime/cuda/driver.h"

#include <dlfcn.h>

#include "support/text.h"

namespace tegula::runtime::cuda {
namespace {

/// Returns what went wrong, if anything did.
std::string start(Driver& api) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) return concat("the NVIDIA driver is not installed (", dlerror(), ")");
#define TEGULA_RESOLVE(member, symbol, parameters)                              \
  api.member = reinterpret_cast<decltype(api.member)>(dlsym(library, #symbol)); \
  if (!api.member) return "the NVIDIA driver lacks " #symbol "; Tegula needs one for CUDA 12 or later";
  TEGULA_CUDA_FUNCTIONS(TEGULA_RESOLVE)
#undef TEGULA_RESOLVE
  Result result = api.init(0);
  if (result == success) result = api.driver_version(&api.version);
  if (result == success) result = api.device_count(&api.devices);
  return result == success ? "" : concat("the NVIDIA driver did not start: ", api.describe(result));
}

}  // namespace

std::string Driver::describe(Result result) const {
  const char* text = nullptr;
  error_string(result, &text);
  return concat(text ? text : "unknown error", " (CUDA error ", result, ")");
}

const Driver& driver() {
  // Never destroyed: modules may be unloaded while the process exits.
  static const Driver* loaded = [] {
    auto* api = new Driver;
    api->problem = start(*api);
    return api;
  }();
  return *loaded;
}

}  // namespace tegula::runtime::cuda
