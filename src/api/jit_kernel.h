#pragma once

#include "api/call.h"
#include "launch/compilation.h"
#include "standalone/kernel_definition.h"

namespace tegula::api {

std::shared_ptr<const Kernel> make_kernel(standalone::KernelDefinition definition);

/// The options of a kernel that was defined with this default.
Options with_default_debug(Options options, bool debug);
/// Runs the front end.
launch::Compilation lower(const standalone::KernelDefinition& definition, std::span<const Form> forms,
                          const Options& options, const compiler::Target& target, bool checks = false);

}  // namespace tegula::api
