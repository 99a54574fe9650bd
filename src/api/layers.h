#pragma once

#include "api/arguments.h"
#include "standalone/kernel_definition.h"

// Kernels that supply some arguments of another.
namespace tegula::api {

class Layer : public Kernel {
 public:
  explicit Layer(std::shared_ptr<const Kernel> inner) : Kernel(InterfaceOf(*inner)), inner(std::move(inner)) {}

  const standalone::KernelDefinition* definition() const final { return inner->definition(); }
  const Kernel& innermost() const final { return inner->innermost(); }

 protected:
  const std::shared_ptr<const Kernel> inner;
};

/// The same launch with other arguments.
inline tegula_launch with_arguments(tegula_launch launch, const ArgumentList& arguments) {
  launch.arguments = arguments.data();
  launch.argument_count = arguments.size();
  return launch;
}

/// An argument as a decorator's functions see it.
frontend::Value visible_value(const tegula_argument& argument);

std::shared_ptr<const Kernel> with_heuristic(std::shared_ptr<const Kernel> kernel, standalone::Heuristic heuristic);
std::shared_ptr<const Kernel> with_autotuning(std::shared_ptr<const Kernel> kernel, standalone::Autotuning tuning);

}  // namespace tegula::api
