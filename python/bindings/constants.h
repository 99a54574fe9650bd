#pragma once

#include <cstdint>
#include <unordered_map>

#include "bindings/interop.h"

namespace tegula::python {

/// Numbers the compile-time values that do not fit a word; those that a kernel cannot tell apart get one number.
class ConstantTable {
 public:
  /// Keeps its objects alive in `owner`.
  explicit ConstantTable(nb::list& owner);
  uint64_t number_of(nb::handle value);

 private:
  nb::handle numbering_;  ///< A `tegula.runtime._constants.Numbering`, which owns the two below.
  nb::handle texts_;
  nb::handle recent_;
  std::unordered_map<PyObject*, uint64_t> lasting_;  ///< Objects that it keeps, and whose number cannot change.
};

}  // namespace tegula::python
