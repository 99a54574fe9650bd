#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bindings/host.h"
#include "bindings/operands.h"
#include "runtime/kernel.h"

namespace tegula::python {

/// The loaded half of a `CompiledKernel`: it runs one artifact, on whichever devices it is asked to.
class Launcher {
 public:
  /// `recompile(guards, fine)` gives the launcher of the same kernel compiled without guards, or without assuming
  /// multiples below 16. For a kernel from `compile` it never compiles, and may be None.
  Launcher(compiler::Artifact artifact, const std::vector<KernelArgument>& signature, nb::handle recompile);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  const runtime::Kernel& load(int place);
  /// The operands are the artifact's parameters, and meet its assumptions.
  void launch(const Operands& operands, int place, ir::Grid grid, runtime::Stream stream);
  /// Takes a value for each parameter of the signature, or for each that is not constant, and checks them.
  void call(std::span<PyObject* const> values, ir::Grid grid, std::optional<runtime::Stream> stream);

  runtime::LaunchMode mode;
  nb::list owned;  ///< `recompile`, then the launchers that it has given.

 private:
  /// How one parameter is passed; a `KernelArgument` without its Python objects.
  struct Form {
    KernelArgument::Kind kind;
    frontend::DType dtype;
    int32_t divisibility;
    ir::Shape block_shape;
    std::vector<Form> items;
  };
  enum Successor : uint8_t { Unguarded = 1, Coarse = 2 };

  static std::vector<Form> forms_of(const std::vector<KernelArgument>& arguments);
  /// Returns whether the value is as divisible as the code assumes.
  static bool gather(const Form& form, nb::handle value, Operands& operands);
  void check_arrays(const Operands& operands, int place) const;
  /// Null if there is none.
  Launcher* successor(Successor which);

  compiler::Artifact artifact_;
  std::vector<Form> forms_;
  std::vector<std::unique_ptr<runtime::Kernel>> kernels_;  ///< By GPU; the host's comes first.
};

}  // namespace tegula::python
