#pragma once

#include "api/kernel.h"

namespace tegula::frontend {
class Value;
}

// Between the C API's arguments and the front end's compile-time values.
namespace tegula::api {

/// Any value will do: one that has no form in the C API is carried as it is, and comes back from `value_of`.
Constant constant_of(const frontend::Value& value);
/// Throws an `Error` for a pointer or a descriptor.
frontend::Value value_of(const tegula_argument& argument);

}  // namespace tegula::api
