#pragma once

#include <nanobind/nanobind.h>

#include <span>
#include <vector>

#include "frontend/frontend.h"

namespace tegula::python {

/// A constexpr argument is the Python object itself, wrapped in `tl.constexpr` or not.
using KernelArgument = frontend::ArgumentOf<nanobind::object>;

/// A variable outside the kernel whose value the compiled code depends on.
struct GlobalRead {
  nanobind::object scope;  ///< A module's dict, or a closure's cell.
  nanobind::object name;
  nanobind::object value;

  /// Borrowed; null if the variable is gone. Sets no Python error.
  PyObject* current() const {
    return PyCell_Check(scope.ptr()) ? PyCell_GET(scope.ptr()) : PyDict_GetItem(scope.ptr(), name.ptr());
  }
};

struct LoweredKernel {
  ir::Function function;
  std::vector<GlobalRead> globals;
};

/// Runs the front end on a `JITFunction`, with one argument for each of its parameters. It reads the attributes `fn`,
/// `src` (dedented, from `def` on), `__name__`, `__globals__`, `file_name` and `starting_line_number` (of the `def`).
/// Needs the GIL throughout. Throws `Error`.
LoweredKernel lower_kernel(nanobind::handle jit_function, std::span<const KernelArgument> arguments,
                           const frontend::Settings& settings);

/// Adds what `tegula.language` needs to the native module. It imports no Python module itself.
void bind_language(nanobind::module_& module);

}  // namespace tegula::python
