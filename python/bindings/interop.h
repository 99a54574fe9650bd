#pragma once

#include <nanobind/nanobind.h>

#include <exception>
#include <string>

// What the binding files share: the way back into the Python package, and the raw calling convention that launches use
// because every nanosecond of it is paid on each one.
namespace tegula::python {

namespace nb = nanobind;

/// A function of `tegula.runtime._arguments`, which handles whatever is too rare to deserve C++.
nb::object helper(const char* name);
/// An interned string that is never freed, for a function's statics.
PyObject* permanent_name(const char* text);
/// Takes over the result of a C API call, and throws the pending exception if it is null.
nb::object checked(PyObject* result);
std::string type_name_of(nb::handle object);

/// Sets the Python exception that corresponds to a C++ one.
void raise_in_python(const std::exception_ptr& exception) noexcept;

/// The arguments of a vectorcall. The values of keywords follow the positional ones.
struct Call {
  PyObject* const* values;
  size_t positional;
  PyObject* keywords;  ///< A tuple of names, or null.

  size_t keyword_count() const { return keywords ? PyTuple_GET_SIZE(keywords) : 0; }
  PyObject* keyword(size_t index) const { return PyTuple_GET_ITEM(keywords, index); }
  std::string_view keyword_text(size_t index) const {
    Py_ssize_t size = 0;
    const char* text = PyUnicode_AsUTF8AndSize(keyword(index), &size);
    if (!text) throw nb::python_error();
    return {text, static_cast<size_t>(size)};
  }
  PyObject* keyword_value(size_t index) const { return values[positional + index]; }
};

/// Runs `Body(self, call)` for Python.
template <nb::object (*Body)(nb::handle, Call)>
PyObject* enter(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* keywords) {
  try {
    return Body(self, {values, static_cast<size_t>(count), keywords}).release().ptr();
  } catch (const std::exception&) {
    raise_in_python(std::current_exception());
    return nullptr;
  }
}

/// A builtin function that does so.
template <nb::object (*Body)(nb::handle, Call)>
nb::object make_builtin(const char* name, nb::handle self = {}) {
  constexpr auto entry = &enter<Body>;
  static PyMethodDef definition{name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(entry)),
                                METH_FASTCALL | METH_KEYWORDS, nullptr};
  return checked(PyCFunction_New(&definition, self.ptr()));
}

/// Lets the cycle collector see a bound class that keeps all its Python objects in one list, `owned`.
template <typename Class>
inline PyType_Slot collected_slots[] = {
    {Py_tp_traverse, reinterpret_cast<void*>(+[](PyObject* self, visitproc visit, void* arg) {
       Py_VISIT(Py_TYPE(self));
       if (nb::inst_ready(self)) Py_VISIT(nb::inst_ptr<Class>(self)->owned.ptr());
       return 0;
     })},
    {0, nullptr}};

void bind_arrays(nb::module_& module);
void bind_compiler(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_dispatcher(nb::module_& module);
void bind_launcher(nb::module_& module);
void bind_tuning(nb::module_& module);

}  // namespace tegula::python
