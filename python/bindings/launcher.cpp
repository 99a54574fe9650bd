#include "bindings/launcher.h"

#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings/without_gil.h"
#include "support/error.h"

namespace tegula::python {

using Kind = KernelArgument::Kind;

Launcher::Launcher(compiler::Artifact artifact, const std::vector<KernelArgument>& signature, nb::handle recompile)
    : artifact_(std::move(artifact)), forms_(forms_of(signature)) {
  for (nb::handle object : {recompile, nb::handle(Py_None), nb::handle(Py_None)}) owned.append(object);
}

std::vector<Launcher::Form> Launcher::forms_of(const std::vector<KernelArgument>& arguments) {
  std::vector<Form> forms;
  forms.reserve(arguments.size());
  for (const KernelArgument& from : arguments)
    forms.push_back({from.kind, from.dtype, from.divisibility, from.block_shape, forms_of(from.items)});
  return forms;
}

const runtime::Kernel& Launcher::load(int place) {
  size_t index = std::max(place, on_host) + 1;
  if (index < kernels_.size() && kernels_[index]) return *kernels_[index];
  auto kernel = std::make_unique<runtime::Kernel>(artifact_, device_at(place));
  kernels_.resize(std::max(kernels_.size(), index + 1));
  return *(kernels_[index] = std::move(kernel));
}

Launcher* Launcher::successor(Successor which) {
  if (PyList_GET_ITEM(owned.ptr(), 0) == Py_None) return nullptr;
  if (PyList_GET_ITEM(owned.ptr(), which) == Py_None) {
    nb::object made = owned[0](which != Unguarded, which != Coarse);
    if (made.is_none()) return nullptr;
    // Another thread may have got there first, and be using its launcher.
    if (PyList_GET_ITEM(owned.ptr(), which) == Py_None) owned[size_t{which}] = made;
  }
  return nb::inst_ptr<Launcher>(PyList_GET_ITEM(owned.ptr(), which));
}

void Launcher::check_arrays(const Operands& operands, int place) const {
  for (size_t i = 0; i < operands.sources.size(); ++i) {
    const Operands::Source& source = operands.sources[i];
    if (!source.array) continue;
    const compiler::Artifact::Parameter& parameter = artifact_.parameters[i];
    auto refuse = [&](const auto&... why) {
      fail(ErrorKind::Argument, artifact_.name, ": argument '", parameter.name, "' ", why...);
    };
    if (source.read_only && parameter.written && !artifact_.uses_raw_pointers)
      refuse("is read-only, but the kernel writes to it");
    if (source.place == place) continue;
    if (source.place == nowhere) refuse("has no memory; it can stand for an array only in `warmup`");
    if (operands.words[i] == 0 || device_at(place).can_access(operands.words[i])) continue;
    if (source.place == on_host)
      refuse("is in pageable host memory, but the kernel runs on GPU ", place, "; move it there, or pin it");
    refuse("is on GPU ", source.place, ", which GPU ", place, " cannot reach");
  }
}

void Launcher::launch(const Operands& operands, int place, ir::Grid grid, runtime::Stream stream) {
  TEGULA_ASSERT(operands.words.size() == artifact_.parameters.size());
  const runtime::Kernel& kernel = load(place);
  check_arrays(operands, place);

  SmallVector<runtime::Storage, 48> storage;
  if (!kernel.storage_needed().empty()) {
    // A value that is no pointer reaches no storage; a bare address may reach any.
    for (const compiler::Artifact::Parameter& parameter : artifact_.parameters)
      storage.push_back(parameter.is_pointer ? runtime::Storage{} : runtime::Storage{0, 0});
    for (uint16_t index : kernel.storage_needed())
      if (PyObject* array = operands.sources[index].array) storage[index] = storage_of(array);
  }
  {
    WithoutGil unlocked;
    if (kernel.launch({operands.words, storage, grid, stream, mode})) return;
  }
  Launcher* unguarded = successor(Unguarded);
  TEGULA_ASSERT(unguarded);
  unguarded->launch(operands, place, grid, stream);
}

bool Launcher::gather(const Form& form, nb::handle value, Operands& operands) {
  switch (form.kind) {
    case Kind::One:
    case Kind::Constexpr: return true;
    case Kind::Tuple: {
      if (!PyTuple_Check(value.ptr()) || nb::len(value) != form.items.size())
        fail(ErrorKind::Argument, "expected a tuple of ", form.items.size(), " items");
      bool divisible = true;
      for (size_t i = 0; i < form.items.size(); ++i)
        divisible &= gather(form.items[i], PyTuple_GET_ITEM(value.ptr(), i), operands);
      return divisible;
    }
    case Kind::Descriptor:
      if (class_of(value).category == Category::Descriptor) {
        DescriptorType given = operands.add_descriptor(value);
        if (given.element.bits() == form.dtype.bits() && given.block_shape == form.block_shape)
          return operands.words[operands.words.size() - form.block_shape.size() - 1] % form.divisibility == 0;
      }
      fail(ErrorKind::Argument, "expected a tensor descriptor of ", form.dtype, " with block shape [",
           join(form.block_shape, ", "), "]");
    case Kind::Runtime: break;
  }
  if (!form.dtype.is_pointer() || PyLong_Check(value.ptr())) {
    operands.add_scalar(scalar_bits(value, form.dtype));
  } else if (value.is_none()) {
    operands.add_scalar(0);
  } else if (std::optional<Array> array = read_array(value, class_of(value))) {
    operands.add_array(value, *array);
  } else {
    fail(ErrorKind::Argument, "expected an array, not ", type_name_of(value));
  }
  return (operands.words.back() & (form.divisibility - 1)) == 0;
}

void Launcher::call(std::span<PyObject* const> values, ir::Grid grid, std::optional<runtime::Stream> stream) {
  auto varies = [](const Form& form) { return form.kind != Kind::Constexpr; };
  auto is_passed = [](const Form& form) { return form.kind != Kind::Constexpr && form.kind != Kind::One; };
  bool has_all = values.size() == forms_.size();
  bool has_ones = has_all || values.size() == std::ranges::count_if(forms_, varies);
  if (!has_ones && values.size() != std::ranges::count_if(forms_, is_passed))
    fail(ErrorKind::Argument, artifact_.name, " takes ", forms_.size(), " arguments, or ",
         std::ranges::count_if(forms_, varies), " without the constants, not ", values.size());

  Operands operands;
  size_t position = 0;
  for (const Form& form : forms_) {
    if (!has_all && !(has_ones ? varies(form) : is_passed(form))) continue;
    bool divisible = false;
    try {
      divisible = gather(form, values[position], operands);
    } catch (const Error& error) {
      fail(error.kind(), artifact_.name, ": argument ", position, ": ", error.what());
    }
    if (!divisible) {
      // Libraries keep compiled kernels by Triton's classes of arguments, which know no multiples below 16.
      if (Launcher* coarse = successor(Coarse)) return coarse->call(values, grid, stream);
      fail(ErrorKind::Argument, artifact_.name, ": argument ", position, " is less aligned than it was compiled for");
    }
    ++position;
  }
  int place = operands.place();
  bool has_arrays = std::ranges::any_of(operands.sources, [](const Operands::Source& source) { return source.array; });
  if (!has_arrays && artifact_.target.runs_on_host()) place = on_host;
  if (place == on_host && !artifact_.target.runs_on_host() && runtime::gpu_count() > 0)
    place = runtime::current_gpu();  // The arrays may all be pinned.
  launch(operands, place, grid, stream ? *stream : operands.stream());
}

namespace {

/// `(x, y, z, stream, function, packed_metadata, launch_metadata, enter_hook, exit_hook, *arguments)`
nb::object run_positionally(nb::handle self, Call call) {
  constexpr size_t leading = 9;
  if (call.positional < leading || call.keyword_count() != 0)
    fail(ErrorKind::Argument, "a compiled kernel's `run` takes ", leading, " positional arguments before the kernel's");
  PyObject* const* values = call.values;
  ir::Grid grid = read_grid(checked(PyTuple_Pack(3, values[0], values[1], values[2])));
  std::optional<runtime::Stream> stream;
  if (values[3] != Py_None) stream = scalar_bits(values[3], frontend::uint64);
  auto notify = [&](nb::handle hook) {
    if (!hook.is_none() && PyObject_IsTrue(hook.ptr()) == 1) hook(nb::handle(values[6]));
  };
  notify(values[7]);
  nb::inst_ptr<Launcher>(self)->call({values + leading, call.positional - leading}, grid, stream);
  notify(values[8]);
  return nb::none();
}

}  // namespace

void bind_launcher(nb::module_& module) {
  nb::class_<Launcher>(module, "Launcher", nb::type_slots(collected_slots<Launcher>))
      .def(
          "__init__",
          [](Launcher* self, const nb::bytes& serialized, const std::vector<KernelArgument>& signature,
             nb::handle recompile, bool cooperative, bool overlapping) {
            std::optional<compiler::Artifact> artifact = compiler::deserialize({serialized.c_str(), serialized.size()});
            if (!artifact)
              fail(ErrorKind::Argument, "the compiled kernel is damaged, or from another version of Tegula");
            new (self) Launcher(std::move(*artifact), signature, recompile);
            self->mode = {cooperative, overlapping};
          },
          nb::arg("artifact"), nb::arg("signature"), nb::arg("recompile").none(), nb::arg("cooperative"),
          nb::arg("overlapping"))
      .def("load",
           [](Launcher& self, int place) {
             runtime::Module::Usage usage = self.load(place).usage();
             return nb::make_tuple(usage.registers, usage.local_bytes);
           })
      .def_prop_ro("run",
                   [](nb::pointer_and_handle<Launcher> self) { return make_builtin<run_positionally>("run", self.h); });
  module.def(
      "read_grid",
      [](nb::handle grid) {
        auto [x, y, z] = read_grid(grid);
        return nb::make_tuple(x, y, z);
      },
      nb::arg("grid").none());
}

}  // namespace tegula::python
