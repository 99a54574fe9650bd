// `kernel[grid](...)` from the subscript to the driver. A launch whose variant is compiled runs no Python code, unless
// its grid is a function.

#include <nanobind/stl/string.h>

#include <algorithm>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "bindings/launch_key.h"
#include "bindings/launcher.h"
#include "bindings/watch.h"
#include "runtime/target_choice.h"
#include "support/error.h"

namespace tegula::python {
namespace {

/// Advances when something changes that all compiled kernels may depend on.
uint64_t current_epoch = 0;
/// If set, it runs every launch: `observer(compiled_kernel, grid, stream, values)`.
nb::handle launch_observer;

bool same_name(PyObject* a, PyObject* b) {
  return a == b || (!(PyUnicode_CHECK_INTERNED(a) && PyUnicode_CHECK_INTERNED(b)) && PyUnicode_Compare(a, b) == 0);
}

/// The compiled variants of one `JITFunction`, which replaces its dispatcher when they go stale.
class Dispatcher {
 public:
  /// `options` are the keywords that steer the compiler, even where an integer parameter has the same name.
  Dispatcher(std::string name, nb::handle parameters, nb::handle options);
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;

  bool is_stale() const { return epoch_ != current_epoch || watch_.has_changed(); }
  /// Returns the `CompiledKernel`. A null grid only compiles.
  nb::object run(nb::handle function, nb::handle grid, Call call, std::span<const size_t> skipped_keywords);

  nb::list owned;  ///< Every Python object that the members below point to, but the names.

 private:
  struct Variant {
    runtime::Assumptions assumed;
    nb::handle compiled;
    Launcher* launcher = nullptr;  ///< Once it has been launched.
  };
  struct Family {
    runtime::Variants policy;
    std::vector<std::unique_ptr<Variant>> variants;
  };
  struct KeyHash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  /// A call's values by parameter, and the places of its keywords that are options.
  struct Binding {
    SmallVector<PyObject*, 48> values;
    SmallVector<size_t, 8> options;
  };

  Binding bind(Call call, std::span<const size_t> skipped_keywords) const;
  ir::Grid evaluate_grid(nb::handle grid, const Binding& binding) const;
  void read(const Binding& binding, ArgumentReader& reader) const;
  Variant& compile(nb::handle function, Call call, const Binding& binding, const ArgumentReader& reader,
                   const compiler::Target& target);

  std::string name_;
  std::vector<Parameter> parameters_;
  std::vector<bool> is_option_;
  uint64_t epoch_ = current_epoch;
  ConstantTable constants_{owned};
  std::unordered_map<std::string, Family, KeyHash, std::equal_to<>> families_;
  Watch watch_{owned};
};

Dispatcher::Dispatcher(std::string name, nb::handle parameters, nb::handle options) : name_(std::move(name)) {
  for (nb::handle parameter : parameters) {
    auto flag = [&](const char* attribute) { return nb::cast<bool>(parameter.attr(attribute)); };
    nb::object parameter_name = checked(PyUnicode_InternFromString(nb::str(parameter.attr("name")).c_str()));
    nb::object default_value = parameter.attr("default");
    owned.append(default_value);
    parameters_.push_back({.name = parameter_name,
                           .default_value = flag("has_default") ? nb::handle(default_value) : nb::handle(),
                           .annotation = frontend::parse_dtype(nb::str(parameter.attr("annotation_type")).c_str()),
                           .is_constexpr = flag("is_constexpr"),
                           .is_const = flag("is_const"),
                           .specializes = !flag("do_not_specialize"),
                           .specializes_on_alignment = !flag("do_not_specialize_on_alignment")});
    is_option_.push_back(PySequence_Contains(options.ptr(), parameter_name.ptr()) == 1);
  }
}

Dispatcher::Binding Dispatcher::bind(Call call, std::span<const size_t> skipped_keywords) const {
  size_t count = parameters_.size();
  if (call.positional > count)
    fail(ErrorKind::Argument, name_, " takes ", count, " arguments, but was given ", call.positional);
  Binding binding;
  binding.values.append({call.values, call.positional});
  binding.values.resize(count, nullptr);
  for (size_t k = 0; k < call.keyword_count(); ++k) {
    if (std::ranges::find(skipped_keywords, k) != skipped_keywords.end()) continue;
    // From the end, where the parameters that are given by name usually are.
    size_t after = count;
    while (after > 0 && !same_name(parameters_[after - 1].name.ptr(), call.keyword(k))) --after;
    if (after == 0 || (is_option_[after - 1] && PyLong_Check(call.keyword_value(k)))) binding.options.push_back(k);
    if (after == 0) continue;
    if (binding.values[after - 1])
      fail(ErrorKind::Argument, name_, " was given argument '", nb::str(call.keyword(k)).c_str(), "' twice");
    binding.values[after - 1] = call.keyword_value(k);
  }
  for (size_t i = call.positional; i < count; ++i) {
    if (!binding.values[i]) binding.values[i] = parameters_[i].default_value.ptr();
    if (!binding.values[i])
      fail(ErrorKind::Argument, name_, " is missing argument '", nb::str(parameters_[i].name).c_str(), "'");
  }
  return binding;
}

ir::Grid Dispatcher::evaluate_grid(nb::handle grid, const Binding& binding) const {
  nb::object extents = nb::borrow(grid);
  if (PyCallable_Check(grid.ptr())) {
    nb::dict by_name;
    for (size_t i = 0; i < parameters_.size(); ++i) by_name[parameters_[i].name] = nb::handle(binding.values[i]);
    extents = grid(by_name);
  }
  try {
    return read_grid(extents);
  } catch (const Error& error) {
    fail(error.kind(), name_, ": ", error.what());
  }
}

void Dispatcher::read(const Binding& binding, ArgumentReader& reader) const {
  for (size_t i = 0; i < parameters_.size(); ++i) {
    try {
      reader.read(parameters_[i], binding.values[i]);
    } catch (const Error& error) {
      fail(error.kind(), name_, ": argument '", nb::str(parameters_[i].name).c_str(), "': ", error.what());
    }
  }
}

nb::list list_of(std::span<PyObject* const> values) {
  nb::list list;
  for (PyObject* value : values) list.append(nb::handle(value));
  return list;
}

Dispatcher::Variant& Dispatcher::compile(nb::handle function, Call call, const Binding& binding,
                                         const ArgumentReader& reader, const compiler::Target& target) {
  Family& family = families_[std::string(reader.key())];
  runtime::Assumptions assumed = family.policy.propose(reader.known());

  nb::list spellings;
  ArgumentReader speller(constants_);
  speller.spellings = spellings;
  read(binding, speller);
  nb::list divisors;  // Of each operand; 0 for one that equals 1.
  for (runtime::Assumption assumption : assumed)
    divisors.append(assumption == runtime::Assumption::EqualsOne ? 0 : runtime::divisor_of(assumption));
  nb::dict options;
  for (size_t k : binding.options) options[nb::handle(call.keyword(k))] = nb::handle(call.keyword_value(k));

  nb::object result =
      function.attr("_compile_variant")(list_of(binding.values), spellings, divisors, options, concat(target));
  // Other threads ran meanwhile, and may have compiled the same.
  if (std::optional<size_t> found = family.policy.find(reader.known())) return *family.variants[*found];
  nb::object compiled = result[0];
  owned.append(compiled);
  watch_.add(nb::cast<const LoweredKernel&>(result[1]));
  family.policy.add(assumed, reader.known());
  return *family.variants.emplace_back(std::make_unique<Variant>(Variant{std::move(assumed), compiled}));
}

nb::object Dispatcher::run(nb::handle function, nb::handle grid, Call call, std::span<const size_t> skipped_keywords) {
  Binding binding = bind(call, skipped_keywords);
  ir::Grid extents = grid ? evaluate_grid(grid, binding) : ir::Grid{};

  ArgumentReader reader(constants_);
  read(binding, reader);
  int place = reader.operands.place();
  compiler::Target target = runtime::choose_target(device_at(place));
  reader.add_word(static_cast<uint64_t>(target.backend) << 32 | target.capability << 16 | target.card | target.gfx);
  for (size_t k : binding.options) {
    reader.add_word(constants_.number_of(call.keyword(k)));
    reader.add_constant(call.keyword_value(k));
  }

  Variant* variant = nullptr;
  if (auto family = families_.find(reader.key()); family != families_.end())
    if (std::optional<size_t> found = family->second.policy.find(reader.known()))
      variant = family->second.variants[*found].get();
  if (!variant) variant = &compile(function, call, binding, reader, target);
  if (!grid) return nb::borrow(variant->compiled);

  if (!variant->launcher) {
    nb::object launcher = variant->compiled.attr("_load")(place);
    owned.append(launcher);
    variant->launcher = nb::cast<Launcher*>(launcher);
  }
  runtime::Stream stream = reader.operands.stream();
  if (launch_observer) {
    nb::borrow(launch_observer)(variant->compiled, nb::make_tuple(extents[0], extents[1], extents[2]), stream,
                                list_of(binding.values));
  } else {
    reader.omit_ones(variant->assumed);
    variant->launcher->launch(reader.operands, place, extents, stream);
  }
  return nb::borrow(variant->compiled);
}

nb::object dispatch(nb::handle function, nb::handle grid, Call call, std::span<const size_t> skipped_keywords = {}) {
  static PyObject* const attribute = permanent_name("_dispatcher");
  static const nb::handle dispatcher_class = nb::type<Dispatcher>();
  // The reference keeps it alive while the GIL is released.
  nb::object dispatcher = checked(PyObject_GetAttr(function.ptr(), attribute));
  if (!dispatcher.type().is(dispatcher_class) || nb::inst_ptr<Dispatcher>(dispatcher)->is_stale())
    dispatcher = function.attr("_renew_dispatcher")();
  return nb::inst_ptr<Dispatcher>(dispatcher)->run(function, grid, call, skipped_keywords);
}

/// `JITFunction.run(self, *arguments, grid, warmup, **keywords)`
nb::object run(nb::handle, Call call) {
  static PyObject* const grid_name = permanent_name("grid");
  static PyObject* const warmup_name = permanent_name("warmup");
  nb::handle grid;
  bool warmup = false;
  SmallVector<size_t, 2> own_keywords;
  for (size_t k = 0; k < call.keyword_count(); ++k) {
    if (same_name(call.keyword(k), grid_name))
      grid = call.keyword_value(k);
    else if (same_name(call.keyword(k), warmup_name))
      warmup = scalar_bits(call.keyword_value(k), frontend::int1) != 0;
    else
      continue;
    own_keywords.push_back(k);
  }
  if (call.positional == 0 || (!grid && !warmup)) fail(ErrorKind::Argument, "`run` needs a kernel and `grid=`");
  return dispatch(call.values[0], warmup ? nb::handle() : grid, {call.values + 1, call.positional - 1, call.keywords},
                  own_keywords);
}

/// The builtin function behind `JITFunction.run`.
nb::handle native_run;

/// What `kernel[grid]` is; `self` is the pair of the two.
nb::object launch_on_grid(nb::handle self, Call call) {
  static PyObject* const run_name = permanent_name("run");
  nb::handle function = PyTuple_GET_ITEM(self.ptr(), 0);
  nb::handle grid = PyTuple_GET_ITEM(self.ptr(), 1);
  nb::object method = checked(PyObject_GetAttr(function.ptr(), run_name));
  if (PyMethod_Check(method.ptr()) && PyMethod_GET_FUNCTION(method.ptr()) == native_run.ptr())
    return dispatch(PyMethod_GET_SELF(method.ptr()), grid, call);

  // Somebody has put their own `run` in its place.
  nb::dict keywords;
  for (size_t k = 0; k < call.keyword_count(); ++k)
    keywords[nb::handle(call.keyword(k))] = nb::handle(call.keyword_value(k));
  keywords["grid"] = grid;
  keywords["warmup"] = false;
  return checked(PyObject_VectorcallDict(method.ptr(), call.values, call.positional, keywords.ptr()));
}

/// `JITFunction.__getitem__(self, grid)`
nb::object subscript(nb::handle, Call call) {
  if (call.positional != 2) fail(ErrorKind::Argument, "a kernel's subscript is its grid");
  return make_builtin<launch_on_grid>("launch", checked(PyTuple_Pack(2, call.values[0], call.values[1])));
}

/// How a signature spells the type of a value that is no tuple.
nb::object spell_type(nb::handle value) {
  nb::list owned;
  nb::list spellings;
  ConstantTable constants(owned);
  ArgumentReader reader(constants);
  reader.spellings = spellings;
  reader.read({}, value);
  return spellings[0];
}

}  // namespace

void bind_dispatcher(nb::module_& module) {
  nb::class_<Dispatcher>(module, "Dispatcher", nb::type_slots(collected_slots<Dispatcher>))
      .def(nb::init<std::string, nb::handle, nb::handle>());
  native_run = make_builtin<run>("run").release();
  module.attr("run_method") = checked(PyInstanceMethod_New(native_run.ptr()));
  module.attr("subscript_method") = checked(PyInstanceMethod_New(make_builtin<subscript>("__getitem__").ptr()));
  module.def("spell_type", spell_type, nb::arg("value").none());
  module.def("forget_compiled_kernels", [] { ++current_epoch; });
  module.def(
      "observe_launches",
      [](nb::handle observer) {
        std::exchange(launch_observer, observer.is_none() ? nb::handle() : observer.inc_ref()).dec_ref();
      },
      nb::arg("observer").none());
}

}  // namespace tegula::python
