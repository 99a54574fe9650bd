#include "runtime/gpu/driver.h"

#include <dlfcn.h>

namespace tegula::runtime {

Result GpuDriver::start() {
  int count = 0;
  Result result = init(0);
  if (result == success) result = read_version(&version);
  if (result == success) result = device_count(&count);
  if (worked(result)) devices = count;
  return result;
}

void* SymbolFinder::find(const char* symbol) {
  void* address = dlsym(library, symbol);
  if (!address && missing.empty()) missing = symbol;
  return address;
}

}  // namespace tegula::runtime
