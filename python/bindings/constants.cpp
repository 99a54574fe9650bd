#include "bindings/constants.h"

namespace tegula::python {

ConstantTable::ConstantTable(nb::list& owner) {
  nb::dict table;
  owner.append(table);
  by_value_ = table;
}

uint64_t ConstantTable::number_of(nb::handle value) {
  if (auto found = by_identity_.find(value.ptr()); found != by_identity_.end()) return found->second;
  bool is_text = PyUnicode_CheckExact(value.ptr());
  nb::object key =
      is_text ? nb::borrow(value) : nb::module_::import_("tegula.runtime._constants").attr("fingerprint")(value);
  // What cannot be hashed may change, so it is never known by its address.
  nb::handle instance = value;
  if (PyObject_Hash(value.ptr()) == -1) {
    PyErr_Clear();
    instance = key;
  }
  PyObject* first = PyDict_SetDefault(by_value_.ptr(), key.ptr(), instance.ptr());
  if (!first) throw nb::python_error();
  auto number = reinterpret_cast<uint64_t>(first);
  by_identity_.emplace(first, number);
  return number;
}

}  // namespace tegula::python
