#pragma once

#include "api/call.h"

namespace tegula::api {

/// What to compile a kernel for, in place of a launch's arguments.
struct Signature {
  std::vector<Form> forms;  ///< One for each parameter.
  Options options;
};

/// Reads such as "*fp32:16, i32, BLOCK=1024, num_warps=8". A parameter that is left out has its default or its
/// annotation.
Signature parse_signature(const Kernel& kernel, std::string_view text);

}  // namespace tegula::api
