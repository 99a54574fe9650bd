#include "bindings/observations.h"

#include <bit>
#include <cstdint>

namespace tegula::python {
namespace {

enum class Place : uint8_t { Cell, Item, Attribute, Items, Bytes, Unknown };

/// What a place gives when there is nothing in it.
PyObject* absent() { return Py_NotImplemented; }

nb::object or_absent(PyObject* result) {
  if (result) return nb::steal(result);
  PyErr_Clear();
  return nb::borrow(absent());
}

/// As `is`, but by value for numbers, strings and tuples, which programs make anew all the time.
bool is_same(PyObject* a, PyObject* b) {
  if (a == b) return true;
  if (Py_TYPE(a) != Py_TYPE(b)) return false;
  if (PyFloat_Check(a))
    return std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(a)) == std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(b));
  if (PyLong_CheckExact(a) || PyUnicode_CheckExact(a) || PyBytes_CheckExact(a))
    return PyObject_RichCompareBool(a, b, Py_EQ) == 1;
  if (!PyTuple_Check(a) || PyTuple_GET_SIZE(a) != PyTuple_GET_SIZE(b)) return false;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(a); ++i)
    if (!is_same(PyTuple_GET_ITEM(a, i), PyTuple_GET_ITEM(b, i))) return false;
  return true;
}

/// Where `getattr` would look, but it gives a property or a function as it is stored.
nb::object stored_attribute(PyObject* owner, PyObject* name) {
  bool is_class = PyType_Check(owner);
  PyObject* found = _PyType_Lookup(is_class ? reinterpret_cast<PyTypeObject*>(owner) : Py_TYPE(owner), name);
  if (!is_class) {
    if (found && (Py_IS_TYPE(found, &PyMemberDescr_Type) || Py_IS_TYPE(found, &PyGetSetDescr_Type)))
      return or_absent(Py_TYPE(found)->tp_descr_get(found, owner, reinterpret_cast<PyObject*>(Py_TYPE(owner))));
    bool takes_precedence = found && Py_TYPE(found)->tp_descr_get && Py_TYPE(found)->tp_descr_set;
    if (PyObject** own = takes_precedence ? nullptr : _PyObject_GetDictPtr(owner); own && *own)
      if (PyObject* value = PyDict_GetItem(*own, name)) found = value;
  }
  return nb::borrow(found ? found : absent());
}

/// A tuple; of a dict, its keys and values in turn.
nb::object items_of(PyObject* owner) {
  if (!PyDict_Check(owner)) return or_absent(PySequence_Tuple(owner));
  nb::list items;
  // An `OrderedDict` keeps its order apart from its items.
  nb::dict ordered =
      PyODict_Check(owner)
          ? nb::steal<nb::dict>(nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(nb::handle(owner)).release())
          : nb::borrow<nb::dict>(owner);
  for (auto [key, value] : ordered) {
    items.append(key);
    items.append(value);
  }
  return nb::tuple(items);
}

nb::object look(Place place, PyObject* owner, PyObject* key) {
  PyObject* found = nullptr;
  switch (place) {
    case Place::Cell: found = PyCell_GET(owner); break;
    case Place::Item: found = PyDict_GetItem(owner, key); break;
    case Place::Attribute: return stored_attribute(owner, key);
    case Place::Items: return items_of(owner);
    case Place::Bytes: return or_absent(PyObject_CheckBuffer(owner) ? PyBytes_FromObject(owner) : nullptr);
    case Place::Unknown: break;
  }
  return nb::borrow(found ? found : absent());
}

bool dict_has_items(PyObject* dict, PyObject* items) {
  if (2 * PyDict_GET_SIZE(dict) != PyTuple_GET_SIZE(items)) return false;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t position = 0, i = 0; PyDict_Next(dict, &position, &key, &value); i += 2)
    if (!is_same(key, PyTuple_GET_ITEM(items, i)) || !is_same(value, PyTuple_GET_ITEM(items, i + 1))) return false;
  return true;
}

bool holds(PyObject* observation) {
  auto place = static_cast<Place>(PyLong_AsLong(PyTuple_GET_ITEM(observation, 0)));
  PyObject* owner = PyTuple_GET_ITEM(observation, 1);
  PyObject* value = PyTuple_GET_ITEM(observation, 3);
  if (place == Place::Items && PyDict_Check(owner) && !PyODict_Check(owner)) return dict_has_items(owner, value);
  return place != Place::Unknown && is_same(look(place, owner, PyTuple_GET_ITEM(observation, 2)).ptr(), value);
}

}  // namespace

bool all_hold(nb::handle observations) {
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(observations.ptr()); ++i) {
    // An extension's getter may let another thread run, and that may edit the list.
    nb::object observation = nb::borrow(PyList_GET_ITEM(observations.ptr(), i));
    if (!holds(observation.ptr())) return false;
  }
  return true;
}

void bind_observations(nb::module_& module) {
  module.def(
      "look",
      [](int place, nb::handle owner, nb::handle key) {
        return look(static_cast<Place>(place), owner.ptr(), key.ptr());
      },
      nb::arg("place"), nb::arg("owner").none(), nb::arg("key").none());
  module.def("all_hold", [](const nb::list& observations) { return all_hold(observations); });
}

}  // namespace tegula::python
