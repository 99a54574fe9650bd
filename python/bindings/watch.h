#pragma once

#include "bindings/host.h"
#include "bindings/observations.h"

namespace tegula::python {

/// What the compiled variants of one `JITFunction` have read from outside.
class Watch {
 public:
  /// Keeps its objects alive in `owner`.
  explicit Watch(nb::list& owner);

  void add(const LoweredKernel& kernel);
  /// Runs Python code only if something has changed, to find out whether that matters.
  bool has_changed() const { return !all_hold(observations_) && change_matters(); }

 private:
  bool change_matters() const;

  nb::handle ledger_;  ///< A `tegula.runtime._reads.Ledger`.
  nb::handle observations_;
};

}  // namespace tegula::python
