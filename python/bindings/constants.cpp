#include "bindings/constants.h"

#include "bindings/observations.h"

namespace tegula::python {

ConstantTable::ConstantTable(nb::list& owner) {
  nb::object numbering = nb::module_::import_("tegula.runtime._constants").attr("Numbering")();
  owner.append(numbering);
  numbering_ = numbering;
  texts_ = nb::getattr(numbering, "texts");
  recent_ = nb::getattr(numbering, "recent");
}

uint64_t ConstantTable::number_of(nb::handle value) {
  if (auto found = lasting_.find(value.ptr()); found != lasting_.end()) return found->second;
  if (PyUnicode_CheckExact(value.ptr())) {
    PyObject* first = PyDict_SetDefault(texts_.ptr(), value.ptr(), value.ptr());
    if (!first) throw nb::python_error();
    return lasting_[first] = reinterpret_cast<uint64_t>(first);
  }
  nb::object entry = nb::borrow(PyDict_GetItem(recent_.ptr(), checked(PyLong_FromVoidPtr(value.ptr())).ptr()));
  auto field = [&](Py_ssize_t index) { return nb::handle(PyTuple_GET_ITEM(entry.ptr(), index)); };
  if (!entry.is_valid() || !all_hold(field(1))) entry = numbering_.attr("enter")(value);
  auto number = nb::cast<uint64_t>(field(0));
  if (field(2).is(Py_True)) lasting_.emplace(value.ptr(), number);
  return number;
}

}  // namespace tegula::python
