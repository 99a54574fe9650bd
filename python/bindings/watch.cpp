#include "bindings/watch.h"

namespace tegula::python {

Watch::Watch(nb::list& owner) {
  nb::object ledger = nb::module_::import_("tegula.runtime._reads").attr("Ledger")();
  owner.append(ledger);
  ledger_ = ledger;
  observations_ = nb::getattr(ledger, "observations");
}

void Watch::add(const LoweredKernel& kernel) { ledger_.attr("add")(kernel.reads); }

bool Watch::change_matters() const { return nb::cast<bool>(ledger_.attr("change_matters")()); }

}  // namespace tegula::python
