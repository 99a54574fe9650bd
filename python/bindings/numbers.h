#pragma once

#include "bindings/interop.h"
#include "launch/operands.h"

// Reading Python's numbers. All throw an `Error` for an object that is none.
namespace tegula::python {

launch::Number read_integer(nb::handle integer);
launch::Number read_real(nb::handle number);
launch::Number read_truth(nb::handle object);
/// `what` names the sequence in an error.
launch::Descriptor::Numbers read_integers(nb::handle sequence, std::string_view kernel, const char* what);
/// One to three extents.
ir::Grid read_grid(std::string_view kernel, nb::handle grid);

}  // namespace tegula::python
