#include "bindings/profiling.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <utility>

#include "bindings/reader.h"
#include "launch/meter.h"
#include "support/error.h"

namespace tegula::python {
namespace {

/// What a launch hook has asked for this thread's next launch.
struct Wish {
  launch::Meter* meter = nullptr;
  int64_t tag = 0;
};
thread_local Wish next_launch;
bool has_any_meter = false;  ///< It is cheaper to read than a thread's variable.

/// PyTorch keeps this flag for such checks, and has no way to say when it changes.
bool is_torch_profiling() {
  static PyObject* const module_name = permanent_name("torch.autograd.profiler");
  static PyObject* const flag_name = permanent_name("_is_profiler_enabled");
  static PyObject* const modules = PyImport_GetModuleDict();
  static PyObject* globals = nullptr;
  if (!globals) {
    PyObject* module = PyDict_GetItemWithError(modules, module_name);
    if (!module || !PyModule_Check(module)) return false;
    globals = Py_NewRef(PyModule_GetDict(module));
  }
  return PyDict_GetItemWithError(globals, flag_name) == Py_True;
}

void launch_metered(const launch::Variant& variant, const launch::Request& request) {
  Wish wish = has_any_meter ? std::exchange(next_launch, {}) : Wish();
  if (wish.meter && !launch::Diversion::of(variant.outline.kernel))
    wish.meter->launch(variant, request, wish.tag);
  else
    variant.launch(request);
}

[[gnu::noinline]] void launch_by_name(const launch::Variant& variant, const launch::Request& request) {
  nb::module_::import_("tegula.profiling.pytorch").attr("run_by_name")(variant.outline.name, nb::cpp_function([&] {
                                                                         launch_metered(variant, request);
                                                                       }));
}

nb::dict read(launch::Meter& meter) {
  if (meter.unread() == 0) fail(ErrorKind::Argument, "every launch has been read");
  launch::Meter::Reading reading = meter.read(Reader());
  nb::dict fields;
  fields["kernel"] = reading.tag;
  fields["grid"] = nb::make_tuple(reading.grid[0], reading.grid[1], reading.grid[2]);
  fields["thread"] = reading.thread;
  fields["place"] = reading.place;
  fields["stream"] = reading.stream;
  fields["start"] = reading.start;
  fields["seconds"] = reading.seconds;
  const launch::Work& work = reading.work;
  if (!work.obstacle.empty()) return fields["obstacle"] = work.obstacle, fields;
  fields["bytes"] = work.bytes;
  fields["is_bound"] = work.is_bound;
  fields["loaded_bytes"] = work.counts[passes::LoadedBytes];
  fields["stored_bytes"] = work.counts[passes::StoredBytes];
  nb::dict operations;
  operations["vector"] = work.counts[passes::VectorOperations];
  operations["dot8"] = work.counts[passes::Dot8Operations];
  operations["dot16"] = work.counts[passes::Dot16Operations];
  operations["dot32"] = work.counts[passes::Dot32Operations];
  fields["operations"] = operations;
  return fields;
}

}  // namespace

void launch_in_view(const launch::Variant& variant, const launch::Request& request) {
  // A GPU's kernels get their names from its driver.
  if (request.place == launch::on_host && is_torch_profiling()) return launch_by_name(variant, request);
  launch_metered(variant, request);
}

void bind_profiling(nb::module_& module) {
  nb::class_<launch::Meter>(module, "Meter")
      .def(nb::init<>())
      .def(
          "expect",
          [](launch::Meter& self, std::optional<int64_t> tag) {
            has_any_meter = true;
            next_launch = tag ? Wish{&self, *tag} : Wish();
          },
          nb::arg("kernel").none())
      .def_prop_ro("unread", &launch::Meter::unread)
      .def_prop_ro("captured", &launch::Meter::captured)
      .def("read", read);
}

}  // namespace tegula::python
