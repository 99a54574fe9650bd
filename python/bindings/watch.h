#pragma once

#include <algorithm>
#include <vector>

#include "bindings/host.h"
#include "bindings/interop.h"

namespace tegula::python {

/// What the compiled variants of one `JITFunction` have read from outside.
class Watch {
 public:
  /// Keeps its objects alive in `owner`.
  explicit Watch(nb::list& owner) : owner_(owner) {}

  void add(const LoweredKernel& kernel);
  bool has_changed() const {
    return std::ranges::any_of(globals_, [](const Global& global) { return global.current() != global.value.ptr(); });
  }

 private:
  struct Global {
    nb::handle scope;
    nb::handle name;
    nb::handle value;

    PyObject* current() const {
      return PyCell_Check(scope.ptr()) ? PyCell_GET(scope.ptr()) : PyDict_GetItem(scope.ptr(), name.ptr());
    }
  };

  nb::list& owner_;
  std::vector<Global> globals_;
};

}  // namespace tegula::python
