// The launch layer's tuner and stopwatch, for `Autotuner` and `testing`.

#include <nanobind/stl/function.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <map>

#include "bindings/reader.h"
#include "bindings/without_gil.h"
#include "launch/tuner.h"
#include "launch/workers.h"
#include "runtime/target_choice.h"

namespace tegula::python {
namespace {

using launch::Trials;

bool may_be_array(PyObject* value) {
  static PyObject* const marks[] = {permanent_name("dtype"), permanent_name("__dlpack__"),
                                    permanent_name("__cuda_array_interface__")};
  if (class_of(value).category != Category::Other) return true;
  return !PyUnicode_Check(value) && !PyType_Check(value) &&
         std::ranges::any_of(marks, [&](PyObject* mark) { return PyObject_HasAttr(value, mark) == 1; });
}

/// Returns whether the value is, or holds, an array on a GPU. It may be a constant, and so anything.
bool find_gpu(Reader& reader, PyObject* value, int depth = 0) {
  try {
    switch (Reader::kind_of(value)) {
      case launch::ValueKind::Array: return may_be_array(value) && reader.array(value).place >= 0;
      case launch::ValueKind::Descriptor: return find_gpu(reader, nb::object(nb::handle(value).attr("base")).ptr());
      case launch::ValueKind::Tuple:
        return std::ranges::any_of(Reader::items(value, depth),
                                   [&](PyObject* item) { return find_gpu(reader, item, depth + 1); });
      default: return false;
    }
  } catch (const Error&) {  // The launch will say what is wrong with it.
    return false;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    return false;
  }
}

launch::Place place_of(const nb::tuple& arguments, const nb::dict& keywords) {
  Reader reader;
  if (!find_gpu(reader, arguments.ptr()))
    for (auto [name, value] : keywords)
      if (find_gpu(reader, value.ptr())) break;
  return reader.place();
}

/// Equal for devices on which one tuning holds.
nb::handle machine_of(const nb::tuple& arguments, const nb::dict& keywords) {
  static auto& names = *new std::map<std::pair<launch::Place, uint64_t>, nb::handle>;
  launch::Place place = place_of(arguments, keywords);
  runtime::Device& device = launch::device_at(place);
  compiler::Target target = runtime::choose_target(device);
  nb::handle& name = names[{place, runtime::number_of(target)}];
  if (!name) name = permanent_name(concat(target, " on ", device.properties().name).c_str());
  return name;
}

/// `str(value.dtype)`, or null. Spelling a type is slow, and a launch's arrays mostly share one.
nb::object spell_dtype(nb::handle value) {
  static PyObject* const attribute = permanent_name("dtype");
  static auto& latest = *new std::pair<nb::object, nb::object>;
  if (PyLong_CheckExact(value.ptr()) || PyFloat_CheckExact(value.ptr()) || value.is_none()) return {};
  nb::object dtype = nb::getattr(value, attribute, nb::handle());
  if (dtype && !dtype.is(latest.first)) latest = std::pair<nb::object, nb::object>(dtype, nb::str(dtype));
  return dtype ? latest.second : dtype;
}

/// The values that `keys` names, then the element type of each argument that has one; and the machine.
nb::tuple tuning_key(nb::handle parameters, nb::handle keys, const nb::tuple& arguments, const nb::dict& keywords) {
  nb::object names = checked(PySequence_Fast(parameters.ptr(), "the parameters must be a sequence"));
  std::span<PyObject*> all(PySequence_Fast_ITEMS(names.ptr()), PySequence_Fast_GET_SIZE(names.ptr()));
  auto index_of = [&](nb::handle name) {
    auto found = std::ranges::find(all, name.ptr());
    if (found == all.end())
      found = std::ranges::find_if(all, [&](PyObject* each) { return name.equal(nb::handle(each)); });
    return static_cast<size_t>(found - all.begin());
  };
  size_t positional = std::min(arguments.size(), all.size());
  nb::list values;
  for (nb::handle key : keys) {
    size_t index = index_of(key);
    PyObject* named = index < all.size() ? PyDict_GetItem(keywords.ptr(), key.ptr()) : nullptr;
    if (named || index < positional)
      values.append(nb::handle(named ? named : PyTuple_GET_ITEM(arguments.ptr(), index)));
  }
  for (size_t index = 0; index < positional; ++index)
    if (nb::object dtype = spell_dtype(PyTuple_GET_ITEM(arguments.ptr(), index))) values.append(dtype);
  for (auto [name, value] : keywords)
    if (nb::object dtype = spell_dtype(value); dtype && index_of(name) < all.size()) values.append(dtype);
  return nb::make_tuple(nb::tuple(values), machine_of(arguments, keywords));
}

nb::tuple tune(Trials& trials, launch::Place place, std::vector<std::string> configs, std::string circumstances,
               std::function<void(size_t)> note, std::function<bool(size_t)> is_usable,
               std::function<launch::Times(size_t)> measure, bool may_screen) {
  auto [best, times, was_stored] = launch::tune({std::move(configs), std::move(circumstances), place, std::move(note),
                                                 std::move(is_usable), std::move(measure), may_screen},
                                                trials, Reader());
  return nb::make_tuple(best, times, was_stored);
}

std::vector<double> milliseconds(launch::Stopwatch& stopwatch, const std::function<void()>& call, int repeats,
                                 const std::function<void()>& prepare) {
  std::vector<double> times;
  stopwatch.measure(times, repeats, Reader(), call, prepare);
  for (double& time : times) time *= 1e3;
  return times;
}

}  // namespace

void bind_tuning(nb::module_& module) {
  nb::class_<Trials>(module, "Trials")
      .def("__init__", [](Trials* self, nb::handle function) { new (self) Trials(function.ptr()); })
      .def("note", &Trials::note)
      .def("compile_noted", [](Trials& self) { self.compile_noted(Reader()); })
      .def("load", &Trials::load)
      .def("declare", &Trials::declare, nb::arg("restored"), nb::arg("between").none())
      .def_ro_static("untimed", &Trials::untimed)
      .def("run_once", &Trials::run_once)
      .def("time", &Trials::time)
      .def_prop_ro("has_run_all", &Trials::has_run_all)
      .def("tune", tune)
      .def("finish", [](Trials& self) { self.finish(Reader()); });
  nb::class_<launch::Stopwatch>(module, "Stopwatch")
      .def("__init__", [](launch::Stopwatch* self, launch::Place place,
                          runtime::Stream stream) { new (self) launch::Stopwatch(place, stream, Reader()); })
      .def_prop_ro("clears_cache", &launch::Stopwatch::clears_cache)
      .def("milliseconds", milliseconds, nb::arg("call"), nb::arg("repeats"), nb::arg("prepare").none() = nb::none());
  module.def("place_of", place_of);
  module.def("tuning_key", tuning_key);
  module.def("keeps_choices", launch::keeps_choices);
  module.def("most_promising", launch::most_promising);
  module.def("quantile_of", launch::quantile_of);
  module.def("await_background", launch::await_background, nb::call_guard<WithoutGil>());
}

}  // namespace tegula::python
