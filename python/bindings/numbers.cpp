#include "bindings/numbers.h"

#include "support/error.h"

namespace tegula::python {

using launch::Operand;

launch::Number read_integer(nb::handle integer) {
  if (!PyLong_CheckExact(integer.ptr()) && !PyIndex_Check(integer.ptr()))
    fail(ErrorKind::Argument, "expected an integer, not ", type_name_of(integer));
  int overflow = 0;
  int64_t number = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (number == -1 && PyErr_Occurred()) throw nb::python_error();
  if (overflow == 0) return {.kind = Operand::Integer, .bits = static_cast<uint64_t>(number), .is_untyped = true};
  uint64_t bits = PyLong_AsUnsignedLongLong(checked(PyNumber_Index(integer.ptr())).ptr());
  if (!PyErr_Occurred()) return {.kind = Operand::LargeInteger, .bits = bits, .is_untyped = true};
  PyErr_Clear();
  fail(ErrorKind::Argument, nb::str(integer).c_str(), " does not fit 64 bits");
}

launch::Number read_real(nb::handle number) {
  double real = PyFloat_AsDouble(number.ptr());
  if (real == -1 && PyErr_Occurred()) {
    PyErr_Clear();
    fail(ErrorKind::Argument, "expected a number, not ", type_name_of(number));
  }
  return {Operand::Real, std::bit_cast<uint64_t>(real)};
}

launch::Number read_truth(nb::handle object) {
  int truth = PyObject_IsTrue(object.ptr());
  if (truth < 0) throw nb::python_error();
  return {Operand::Boolean, static_cast<uint64_t>(truth)};
}

launch::Descriptor::Numbers read_integers(nb::handle sequence, std::string_view kernel, const char* what) {
  auto refuse = [&](const auto&... why) {
    fail(ErrorKind::Argument, kernel, kernel.empty() ? "" : ": ", what, why...);
  };
  nb::object items = nb::steal(PySequence_Fast(sequence.ptr(), ""));
  if (!items) {
    PyErr_Clear();
    refuse(" must be a sequence of integers, not ", type_name_of(sequence));
  }
  launch::Descriptor::Numbers numbers;
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(items.ptr()); ++i) {
    PyObject* item = PySequence_Fast_GET_ITEM(items.ptr(), i);
    if (!PyLong_CheckExact(item) && !PyIndex_Check(item))
      refuse(" must hold integers, but item ", i, " is a ", type_name_of(item));
    launch::Number number = read_integer(item);
    numbers.push_back(number.kind == Operand::LargeInteger ? INT64_MAX : static_cast<int64_t>(number.bits));
  }
  return numbers;
}

ir::Grid read_grid(std::string_view kernel, nb::handle grid) {
  launch::Descriptor::Numbers extents = read_integers(grid, kernel, "the grid");
  while (extents.size() > std::tuple_size_v<ir::Grid> && extents.back() == 1) extents.pop_back();
  return launch::grid_of(kernel, extents);
}

}  // namespace tegula::python
