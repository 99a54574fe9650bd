#pragma once

#include "bindings/interop.h"

// An observation is a tuple (place, owner, key, value): what a place in a Python object held when it was looked at.
// `tegula.runtime._observations` names the places. Launches test observations, so doing that runs no Python code.
namespace tegula::python {

/// Whether each of a list of observations would come out the same now.
bool all_hold(nb::handle observations);

void bind_observations(nb::module_& module);

}  // namespace tegula::python
