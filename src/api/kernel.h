#pragma once

#include <tegula/runtime.h>

#include <memory>
#include <span>
#include <string>

#include "launch/binding.h"

namespace tegula::standalone {
struct KernelDefinition;
}

// What the C API's kernel and module handles stand for.
namespace tegula::api {

/// An argument that owns all that it points to. See constants.h.
using Constant = std::shared_ptr<const tegula_argument>;

using Parameter = launch::ParameterOf<Constant>;

/// Anything that can be launched. Any number of threads may use it at once.
class Kernel : public launch::InterfaceOf<Constant> {
 public:
  explicit Kernel(InterfaceOf interface) : InterfaceOf(std::move(interface)) {}
  virtual ~Kernel() = default;

  virtual void launch(const tegula_launch& launch) const = 0;
  /// Compiles and loads, but runs nothing.
  virtual void prepare(const tegula_launch& launch) const = 0;
  /// Null if it cannot be compiled anew.
  virtual const standalone::KernelDefinition* definition() const { return nullptr; }
  /// What is left under all decorators.
  virtual const Kernel& innermost() const { return *this; }
};

/// The kernels of a bundle or a source file. Any number of threads may use it at once.
class Module {
 public:
  virtual ~Module() = default;

  virtual std::span<const std::string> kernel_names() const = 0;
  /// Throws an `Error` that lists the names if there is no such kernel. The kernel may outlive the module.
  virtual std::shared_ptr<const Kernel> kernel(std::string_view name) const = 0;
};

}  // namespace tegula::api

struct tegula_kernel {
  std::shared_ptr<const tegula::api::Kernel> kernel;
};

struct tegula_module {
  std::unique_ptr<const tegula::api::Module> module;
};
