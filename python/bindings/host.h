#pragma once

#include <nanobind/nanobind.h>

#include <span>

#include "frontend/frontend.h"

namespace tegula::python {

/// A constexpr argument is the Python object itself, wrapped in `tl.constexpr` or not.
using KernelArgument = frontend::ArgumentOf<nanobind::object>;

struct LoweredKernel {
  ir::Function function;
  nanobind::object reads;  ///< What it depends on outside the kernel: a `tegula.runtime._reads.Reads`.
};

/// Runs the front end on a `JITFunction`, with one argument for each of its parameters. It reads the attributes `fn`,
/// `src` (dedented, from `def` on), `__name__`, `__globals__`, `file_name` and `starting_line_number` (of the `def`).
/// Needs the GIL throughout. Throws `Error`.
LoweredKernel lower_kernel(nanobind::handle jit_function, std::span<const KernelArgument> arguments,
                           const frontend::Settings& settings);

/// Adds what `tegula.language` needs to the native module. It imports no Python module itself.
void bind_language(nanobind::module_& module);

}  // namespace tegula::python
