#pragma once

#include "api/kernel.h"
#include "standalone/kernel_definition.h"

namespace tegula::api {

/// A kernel that is compiled on demand. Any thread may call the definition's functions, several at once.
std::shared_ptr<const Kernel> make_kernel(standalone::KernelDefinition definition);

}  // namespace tegula::api
