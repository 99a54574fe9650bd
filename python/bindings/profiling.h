#pragma once

#include "bindings/interop.h"
#include "launch/variant.h"

namespace tegula::python {

/// Launches, in view of `tegula profile` and of PyTorch's profiler if they are on.
void launch_in_view(const launch::Variant& variant, const launch::Request& request);

void bind_profiling(nb::module_& module);

}  // namespace tegula::python
