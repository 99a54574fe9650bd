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
  nb::handle by_value_;  ///< A dict from each fingerprint to its first instance, whose address is the number.
  std::unordered_map<PyObject*, uint64_t> by_identity_;
};

}  // namespace tegula::python
