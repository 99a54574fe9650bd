#pragma once

#include <tegula/runtime.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "frontend/dtype.h"

namespace tegula::standalone {
struct KernelDefinition;
}

// What the C API's kernel and module handles stand for.
namespace tegula::api {

/// An argument that owns all that it points to. See constants.h.
using Constant = std::shared_ptr<const tegula_argument>;

struct Parameter {
  std::string name;
  Constant default_value;  ///< Null if it has none.
  std::optional<frontend::DType> annotation;
  bool is_constexpr = false;
  bool is_const = false;  ///< Whether stores through a pointer are refused, as for `tl.const`.
  bool specializes = true;
  bool specializes_on_alignment = true;
  /// Whether an annotated integer that is 1 becomes a constant, as one without an annotation does.
  bool folds_one = false;
};

/// What a launch does to the memory behind one pointer.
struct Access {
  tegula_argument array;
  bool read = false;
  bool written = false;
};

/// What preparing a launch found out.
struct Preparation {
  std::vector<Access> accesses;
  std::string identity;  ///< Equal for two launches that run the same code, in any process.
};

/// Anything that can be launched. Any number of threads may use it at once.
class Kernel {
 public:
  Kernel(std::string name, std::vector<Parameter> parameters)
      : name(std::move(name)), parameters(std::move(parameters)) {}
  virtual ~Kernel() = default;

  virtual void launch(const tegula_launch& launch) const = 0;
  /// Compiles and loads, but runs nothing.
  virtual Preparation prepare(const tegula_launch& launch) const = 0;
  /// Null if it cannot be compiled anew.
  virtual const standalone::KernelDefinition* definition() const { return nullptr; }

  const std::string name;
  const std::vector<Parameter> parameters;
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
