#pragma once

#include "api/kernel.h"
#include "api/options.h"
#include "support/small_vector.h"

namespace tegula::api {

/// Arguments sorted by the parameters that they are for.
struct Binding {
  /// Throws an `Error` for an argument that has no place, but not for a parameter that has no argument.
  Binding(const Kernel& kernel, std::span<const tegula_argument> arguments);
  /// Supplies the defaults, and throws an `Error` if an argument is still missing.
  void complete(const Kernel& kernel);

  SmallVector<const tegula_argument*, 64> values;  ///< Null for those that were not given.
  Options options;
};

std::optional<size_t> find_parameter(const Kernel& kernel, std::string_view name);

std::span<const tegula_argument> arguments_of(const tegula_launch& launch);
/// Where a launch runs.
tegula_device& device_of(const Kernel& kernel, const tegula_launch& launch);

}  // namespace tegula::api
