#pragma once

#include "bindings/host.h"
#include "bindings/reader.h"
#include "launch/compilation.h"

namespace tegula::python {

/// What the front end made of a `JITFunction`.
struct Lowered {
  LoweredKernel reads;  ///< Its function has moved into `compilation`.
  std::shared_ptr<const launch::Compilation> compilation;
};

/// The native half of a `CompiledKernel`.
class Launcher {
 public:
  Launcher(std::shared_ptr<const launch::Variant> variant, std::vector<KernelArgument> forms);

  /// Takes a value for each parameter of the signature, or for each that is not constant, and checks them.
  void call(std::span<PyObject* const> values, ir::Grid grid, std::optional<runtime::Stream> stream) const;

  const launch::Variant::Refinement& refinement() const { return variant->refinements()[shown]; }

  const std::shared_ptr<const launch::Variant> variant;
  size_t shown = 0;  ///< Which of the variant's codes the `CompiledKernel` describes. A call may run any.
  std::optional<ir::Grid> largest_grid;  ///< If the code rests on one.

 private:
  std::vector<KernelArgument> forms_;  ///< Without their constants.
};

/// An artifact as plain Python data: the facts that `CompiledKernel` shows.
nb::dict facts_of(const compiler::Artifact& artifact, const std::string& key);
/// Keywords that name no option are dropped.
launch::Options read_options(const nb::dict& keywords);

}  // namespace tegula::python
