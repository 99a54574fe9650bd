#include "bindings/watch.h"

namespace tegula::python {

void Watch::add(const LoweredKernel& kernel) {
  for (const GlobalRead& read : kernel.globals) {
    auto is_same = [&](const Global& global) {
      return global.scope.is(read.scope) && global.value.is(read.value) && global.name.equal(read.name);
    };
    if (std::ranges::any_of(globals_, is_same)) continue;
    owner_.append(nb::make_tuple(read.scope, read.name, read.value));
    globals_.push_back({read.scope, read.name, read.value});
  }
}

}  // namespace tegula::python
