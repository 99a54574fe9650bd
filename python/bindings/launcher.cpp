#include "bindings/launcher.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings/without_gil.h"
#include "ir/text.h"
#include "runtime/cache.h"

namespace tegula::python {
namespace {

using Kind = KernelArgument::Kind;

void drop_constants(std::vector<KernelArgument>& forms) {
  for (KernelArgument& form : forms) {
    form.constant.reset();
    drop_constants(form.items);
  }
}

launch::Number read_scalar(frontend::DType dtype, PyObject* value) {
  return dtype.is_float()                         ? read_real(value)
         : dtype.is_bool()                        ? read_truth(value)
         : dtype.is_pointer() && value == Py_None ? read_integer(nb::int_(0))
                                                  : read_integer(value);
}

/// A null value stands for one that the form fixes.
void gather(const KernelArgument& form, PyObject* value, Reader& reader, launch::Operands& operands,
            const launch::Variant& variant) {
  uint64_t aligned = 0;
  switch (form.kind) {
    case Kind::Constexpr: return;
    case Kind::One:
      // A launch's variant for 1 has that folded in. PyTorch passes anything for what it has declared constant.
      if (value && !variant.was_compiled_ahead() && read_integer(value).bits != 1)
        fail(ErrorKind::Argument, "it was compiled for the value 1");
      return operands.push_back({.bits = 1});
    case Kind::Tuple:
      if (!PyTuple_Check(value) || PyTuple_GET_SIZE(value) != form.items.size())
        fail(ErrorKind::Argument, "expected a tuple of ", form.items.size(), " items");
      for (size_t i = 0; i < form.items.size(); ++i)
        gather(form.items[i], PyTuple_GET_ITEM(value, i), reader, operands, variant);
      return;
    case Kind::Descriptor: {
      std::optional<launch::Descriptor> given;
      if (Reader::kind_of(value) == launch::ValueKind::Descriptor) given = reader.descriptor(value);
      if (!given || !std::ranges::equal(given->block_shape, form.block_shape))
        fail(ErrorKind::Argument, "expected a tensor descriptor of ", form.dtype, " with block shape [",
             join(form.block_shape, ", "), "]");
      if (given->pads_with_nan != form.pads_with_nan || given->rounds_to_tf32 != form.rounds_to_tf32)
        fail(ErrorKind::Argument,
             "it was compiled for a descriptor with another padding or rounding: ", launch::spell_type(form));
      launch::check_elements(given->base, form.dtype.pointer());
      launch::add_descriptor(operands, *given);
      aligned = given->shape.back();
      break;
    }
    case Kind::Runtime: {
      bool is_array = form.dtype.is_pointer() && !PyLong_Check(value) && value != Py_None;
      aligned = is_array ? launch::add_array(operands, reader.array(value), form.dtype).bits
                         : launch::add_number(operands, read_scalar(form.dtype, value), form.dtype, value).bits;
      if (form.dtype.is_pointer() && !variant.first().artifact().target.is_gpu()) return;
    }
  }
  if (aligned % form.divisibility != 0) fail(ErrorKind::Argument, "it is less aligned than it was compiled for");
}

/// `(x, y, z, stream, function, packed_metadata, launch_metadata, enter_hook, exit_hook, *arguments)`
nb::object run_positionally(nb::handle self, Call call) {
  constexpr size_t leading = 9;
  if (call.positional < leading || call.keyword_count() != 0)
    fail(ErrorKind::Argument, "a compiled kernel's `run` takes ", leading, " positional arguments before the kernel's");
  const Launcher& launcher = *nb::inst_ptr<Launcher>(self);
  PyObject* const* values = call.values;
  ir::Grid grid = read_grid(launcher.variant->outline.name, checked(PyTuple_Pack(3, values[0], values[1], values[2])));
  std::optional<runtime::Stream> stream;
  if (values[3] != Py_None) stream = read_integer(values[3]).bits;
  auto notify = [&](nb::handle hook) {
    if (!hook.is_none() && PyObject_IsTrue(hook.ptr()) == 1) hook(nb::handle(values[6]));
  };
  notify(values[7]);
  launcher.call({values + leading, call.positional - leading}, grid, stream);
  notify(values[8]);
  return nb::none();
}

Launcher launcher_of(const Lowered& lowered, nb::handle function, const std::vector<KernelArgument>& forms,
                     const std::vector<uint8_t>& finer, uint32_t scale) {
  launch::Slots slots = launch::slots_of(interface_of(function), forms);
  if (finer.size() != slots.size()) fail(ErrorKind::Argument, "the variant does not fit the kernel's parameters");
  return {launch::make_variant(lowered.compilation, std::move(slots),
                               {std::span(finer), std::bit_cast<gpu::Scale>(scale)}, function.ptr()),
          forms};
}

std::shared_ptr<launch::Code> stored_code(const nb::bytes& serialized) {
  std::optional<compiler::Artifact> artifact = compiler::deserialize({serialized.c_str(), serialized.size()});
  if (!artifact) fail(ErrorKind::Argument, "the compiled kernel is damaged, or from another version of Tegula");
  auto code = std::make_shared<launch::Code>([held = *std::move(artifact)]() mutable { return std::move(held); });
  code->artifact();
  return code;
}

Launcher stored_launcher(const nb::bytes& general, const std::optional<nb::bytes>& guarded, nb::handle function,
                         const std::vector<KernelArgument>& forms, const nb::dict& options) {
  std::shared_ptr<launch::Code> last = stored_code(general);
  launch::Options given = read_options(options);
  auto revive = [last, given] {
    const compiler::Artifact& artifact = last->artifact();
    auto parse = [&](const frontend::Settings&) { return ir::parse(artifact.listing("tile")); };
    return std::make_shared<launch::Compilation>(parse, given, artifact.target, artifact.is_checked());
  };
  launch::Variant::Outline outline{.name = last->artifact().name,
                                   .slots = launch::slots_of(interface_of(function), forms),
                                   .mode = given.mode(),
                                   .kernel = function.ptr(),
                                   .revive = revive};
  std::shared_ptr<const launch::Compilation> compilation =
      nb::cast<bool>(options.get("replans", nb::bool_(false))) ? revive() : nullptr;
  auto variant =
      std::make_shared<launch::Variant>(std::move(outline), guarded ? stored_code(*guarded) : last, launch::Occasion(),
                                        last, compilation ? refiner_of(compilation) : nullptr, compilation);
  Launcher launcher(std::move(variant), forms);
  if (given.only_launch) launcher.largest_grid = given.only_launch->grid;
  return launcher;
}

/// The code that it shows, compiled again as the environment stands now. It serves only the same arguments.
Launcher recompiled(const Launcher& launcher, const std::vector<KernelArgument>& forms) {
  auto variant = launcher.variant;
  launch::Compilation again = *variant->compilation;
  again.environment = {};
  again.key = runtime::cache_key(again.function, again.target, again.options);
  auto code = std::make_shared<launch::Code>([&] { return again.guarded(launcher.refinement().occasion); });
  {
    WithoutGil unlocked;
    code->artifact();
  }
  auto general = std::make_shared<launch::Code>([variant] { return variant->general().artifact(); });
  return {std::make_shared<launch::Variant>(variant->outline, code, launch::Occasion(), general), forms};
}

nb::dict facts_of_code(const Launcher& launcher) {
  const auto& [occasion, code] = launcher.refinement();
  {
    WithoutGil unlocked;
    code->artifact();
  }
  nb::dict facts = facts_of(code->artifact(), launcher.variant->compilation->key_for(occasion));
  // Whoever launches a binary themselves knows only Triton's classes of arguments.
  if (!launch::assumes_nothing(occasion.finer)) facts["plain_abi"] = false;
  return facts;
}

}  // namespace

Launcher::Launcher(std::shared_ptr<const launch::Variant> variant, std::vector<KernelArgument> forms)
    : variant(std::move(variant)), forms_(std::move(forms)) {
  drop_constants(forms_);
}

void Launcher::call(std::span<PyObject* const> values, ir::Grid grid, std::optional<runtime::Stream> stream) const {
  const std::string& name = variant->outline.name;
  if (largest_grid && !std::ranges::equal(grid, *largest_grid, std::less_equal()))
    fail(ErrorKind::Argument, name, " was compiled for the grid (", join(*largest_grid, ", "), "), and cannot run on (",
         join(grid, ", "), ")");
  auto varies = [](const KernelArgument& form) { return form.kind != Kind::Constexpr; };
  auto is_passed = [](const KernelArgument& form) { return form.kind != Kind::Constexpr && form.kind != Kind::One; };
  bool has_all = values.size() == forms_.size();
  bool has_ones = has_all || values.size() == std::ranges::count_if(forms_, varies);
  if (!has_ones && values.size() != std::ranges::count_if(forms_, is_passed))
    fail(ErrorKind::Argument, name, " takes ", forms_.size(), " arguments, or ", std::ranges::count_if(forms_, varies),
         " without the constants, not ", values.size());

  Reader reader;
  launch::Operands operands;
  size_t position = 0;
  for (const KernelArgument& form : forms_) {
    bool is_given = has_all || (has_ones ? varies(form) : is_passed(form));
    try {
      gather(form, is_given ? values[position] : nullptr, reader, operands, *variant);
    } catch (const Error& error) {
      fail(error.kind(), name, ": argument ", position, ": ", error.what());
    }
    position += is_given;
  }
  bool runs_on_host = variant->first().artifact().target.runs_on_host();
  launch::Place place = runs_on_host && !reader.has_arrays() ? launch::on_host : reader.place();
  if (place == launch::on_host && !runs_on_host && runtime::gpu_count() > 0)
    place = static_cast<launch::Place>(runtime::current_gpu());  // The arrays may all be pinned.
  reader.launch(*variant, {operands, reader, place, grid, stream ? *stream : reader.stream(place)});
}

void bind_launcher(nb::module_& module) {
  nb::class_<Launcher>(module, "Launcher")
      .def_static("of", launcher_of)
      .def_static("stored", stored_launcher, nb::arg("general"), nb::arg("guarded").none(), nb::arg("function"),
                  nb::arg("arguments"), nb::arg("options"))
      .def("recompiled", recompiled)
      .def("facts", facts_of_code)
      .def_prop_ro("scale",
                   [](const Launcher& self) { return std::bit_cast<uint32_t>(self.refinement().occasion.scale); })
      .def("states",
           [](const Launcher& self) {
             nb::list states;
             for (const launch::Code* code : self.variant->codes())
               states.append(code->is_loaded() ? "loaded" : code->is_compiled() ? "compiled" : "absent");
             return states;
           })
      .def("general_tile_if_loaded",
           [](const Launcher& self) {
             const launch::Code& general = *self.variant->codes().back();
             return general.is_loaded() ? general.artifact().listing("tile") : "";
           })
      .def("load",
           [](const Launcher& self, launch::Place place) {
             runtime::Module::Usage usage = self.refinement().code->on(place, Reader()).usage();
             return nb::make_tuple(usage.registers, usage.local_bytes);
           })
      .def_prop_ro("run",
                   [](nb::pointer_and_handle<Launcher> self) { return make_builtin<run_positionally>("run", self.h); });
  module.def(
      "read_grid",
      [](const char* kernel, nb::handle grid) {
        auto [x, y, z] = read_grid(kernel, grid);
        return nb::make_tuple(x, y, z);
      },
      nb::arg("kernel"), nb::arg("grid").none());
}

}  // namespace tegula::python
