// The front end's host for kernels that are written in Python: names are resolved, and foreign objects operated on,
// by the interpreter itself.

#include "bindings/host.h"

#include <utility>

#include "bindings/host_values.h"
#include "frontend/builtins/builtin.h"
#include "frontend/evaluator.h"

namespace tegula::python {
namespace {

namespace nb = nanobind;
using frontend::Arguments;
using frontend::Evaluator;
using frontend::Object;
using frontend::Operator;
using frontend::Value;
using Constants = ValueConverter::Constants;

class PythonHost;
/// The host whose compilation has called the Python code that this thread is running.
thread_local PythonHost* calling_host = nullptr;

class PythonHost final : public frontend::Host {
 public:
  explicit PythonHost(nb::handle reads) : reads_(reads), outer_(std::exchange(calling_host, this)) {}
  PythonHost(const PythonHost&) = delete;
  PythonHost& operator=(const PythonHost&) = delete;
  ~PythonHost() override { calling_host = outer_; }

  ValueConverter values;

  frontend::Source source(const Object& function) override {
    return guarded([&] {
      nb::handle jit = python_object(function);
      return frontend::Source{text_of(jit.attr("src")), text_of(jit.attr("file_name")),
                              nb::cast<uint32_t>(jit.attr("starting_line_number"))};
    });
  }

  std::optional<Value> global(const Object& function, std::string_view name) override {
    return guarded([&]() -> std::optional<Value> {
      nb::object found = reads_.attr("variable")(python_object(function), to_str(name));
      return found.is(Py_NotImplemented) ? std::nullopt : std::optional(values.from_python(found));
    });
  }

  Value default_argument(const Object& function, std::string_view parameter) override {
    return guarded(
        [&] { return values.from_python(reads_.attr("default")(python_object(function), to_str(parameter))); });
  }

  std::optional<Value> builtin(std::string_view name) override {
    PyObject* found = PyDict_GetItem(PyEval_GetBuiltins(), to_str(name).ptr());
    if (!found) return std::nullopt;
    // Never as one of the evaluator's own builtins, which ask for this when they cannot answer.
    return foreign_value(found);
  }

  std::optional<Value> attribute(Evaluator& evaluator, const Value& owner, std::string_view name) override {
    evaluator_ = &evaluator;
    return guarded([&]() -> std::optional<Value> {
      nb::object object = values.to_python(owner);
      if (name == "type" && !owner.object() && !compound_of(owner, frontend::Compound::Kind::Record))
        return values.from_python(values.bridge("type_of")(object));
      nb::object getattr = nb::module_::import_("builtins").attr("getattr");
      nb::tuple operands = nb::make_tuple(object, to_str(name), nb::handle(Py_NotImplemented));
      nb::object found = is_our_module(object) ? getattr(*operands) : ask(getattr, operands);
      return found.is(Py_NotImplemented) ? std::nullopt : std::optional(values.from_python(found));
    });
  }

  Value call(Evaluator& evaluator, const Value& callee, const Arguments& arguments) override {
    evaluator_ = &evaluator;
    return guarded([&] {
      nb::object function = values.to_python(callee);
      // Ordinary Python gets numbers wherever they are known; code written against the language gets its values.
      bool symbolic = nb::cast<bool>(values.bridge("takes_symbolic_values")(function));
      auto convert = [&](const Value& value) {
        if (symbolic) return values.to_python(value, Constants::Wrapped);
        if (compound_of(value, frontend::Compound::Kind::Range))
          return values.to_python(Value::tuple(evaluator.iterate(value)));
        return values.to_python(map_leaves(value, [&](const Value& leaf) { return evaluator.folded(leaf); }));
      };
      nb::list positional;
      nb::dict named;
      for (const Value& value : arguments.positional) positional.append(convert(value));
      for (const auto& [name, value] : arguments.named) named[to_str(name)] = convert(value);
      return values.from_python(ask(values.bridge("call_foreign"), nb::make_tuple(function, positional, named)));
    });
  }

  Value apply(Evaluator& evaluator, Operator op, std::span<const Value> operands) override {
    evaluator_ = &evaluator;
    return guarded([&] {
      nb::list objects;
      for (const Value& operand : operands) objects.append(values.to_python(operand));
      return values.from_python(ask(values.bridge("apply_operator"), nb::make_tuple(to_str(spelling(op)), objects)));
    });
  }

  void note_comparison(const Object& first, const Object& second) override {
    reads_.attr("compared")(python_object(first), python_object(second));
  }

  void print(std::string_view text) override {
    guarded([&] { nb::print(to_str(text), to_str("")); });
  }

  /// Lets Python code that the kernel has called use the evaluator. An error keeps its kind and place on the way back.
  template <typename Work>
  static nb::object reenter(const Work& work) {
    PythonHost* host = calling_host;
    if (!host || !host->evaluator_) throw nb::value_error("this can only be used inside a @jit function");
    ++host->reentries_;
    try {
      return work(*host->evaluator_, host->values);
    } catch (const Error& error) {
      host->pending_ = std::current_exception();
      host->pending_text_ = error.what();
      throw;
    }
  }

 private:
  static bool is_our_module(nb::handle object) {
    if (!PyModule_Check(object.ptr())) return false;
    std::string name = text_of(nb::getattr(object, "__name__", nb::none()));
    return name == "tegula" || name.starts_with("tegula.");
  }

  /// Runs Python code whose result the kernel's code depends on.
  nb::object ask(nb::handle operation, const nb::tuple& operands) {
    uint64_t reentries = reentries_;
    nb::object answer = operation(*operands);
    reads_.attr("asked")(operation, operands, answer, reentries_ == reentries);
    return answer;
  }

  /// Reports a Python exception as a mistake in the kernel, so that it gets a place in the source.
  template <typename Work>
  auto guarded(const Work& work) -> decltype(work()) {
    try {
      return work();
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
      std::string text = text_of(error.value());
      if (pending_ && text == pending_text_) std::rethrow_exception(std::exchange(pending_, nullptr));
      std::string kind = text_of(error.type().attr("__name__"));
      frontend::reject(kind == "CompilationError" ? "" : kind + ": ", text);
    } catch (const nb::cast_error&) {
      frontend::reject("an object of the host has an attribute of the wrong type");
    }
  }

  nb::handle reads_;
  PythonHost* outer_;
  uint64_t reentries_ = 0;
  Evaluator* evaluator_ = nullptr;
  std::exception_ptr pending_;
  std::string pending_text_;
};

frontend::Argument convert_argument(const ValueConverter& values, const KernelArgument& argument) {
  frontend::Argument converted{.kind = static_cast<frontend::Argument::Kind>(argument.kind),
                               .dtype = argument.dtype,
                               .divisibility = argument.divisibility,
                               .block_shape = argument.block_shape,
                               .pads_with_nan = argument.pads_with_nan,
                               .rounds_to_tf32 = argument.rounds_to_tf32};
  if (argument.constant.is_valid()) converted.constant = std::make_shared<Value>(values.from_python(argument.constant));
  for (const KernelArgument& item : argument.items) converted.items.push_back(convert_argument(values, item));
  return converted;
}

void list_constants(const KernelArgument& argument, nb::list& constants) {
  if (argument.constant.is_valid()) constants.append(argument.constant);
  for (const KernelArgument& item : argument.items) list_constants(item, constants);
}

ir::Function lower_with_host(nb::handle jit_function, std::span<const KernelArgument> arguments,
                             const frontend::Settings& settings, nb::handle reads) {
  PythonHost host(reads);
  std::vector<frontend::Argument> converted;
  for (const KernelArgument& argument : arguments) converted.push_back(convert_argument(host.values, argument));
  return frontend::lower(host, host.values.from_python(jit_function), converted, settings);
}

nb::object call_value(nb::handle callee, const nb::tuple& positional, const nb::dict& named) {
  return PythonHost::reenter([&](Evaluator& evaluator, const ValueConverter& values) {
    Arguments arguments;
    for (nb::handle item : positional) arguments.positional.push_back(values.from_python(item));
    for (auto [name, item] : named) arguments.named.emplace_back(text_of(name), values.from_python(item));
    return values.to_python(evaluator.call(values.from_python(callee), std::move(arguments)), Constants::Wrapped);
  });
}

nb::object value_attribute(nb::handle owner, const nb::str& name) {
  return PythonHost::reenter([&](Evaluator& evaluator, const ValueConverter& values) {
    std::optional<Value> found = evaluator.find_attribute(values.from_python(owner), text_of(name));
    if (!found) throw nb::attribute_error(name.c_str());
    return values.to_python(*found, Constants::Wrapped);
  });
}

nb::object apply_to_values(const nb::str& symbol, const nb::tuple& operands) {
  return PythonHost::reenter([&](Evaluator& evaluator, const ValueConverter& values) {
    std::string text = text_of(symbol);
    Value first = values.from_python(operands[0]);
    if (text == "[]") return values.to_python(evaluator.subscript(first, values.from_python(operands[1])));
    bool unary = operands.size() == 1;
    auto op = unary ? Operator::Negate : Operator::Add;
    while (op != Operator::Not && spelling(op) != text) op = static_cast<Operator>(static_cast<int>(op) + 1);
    return values.to_python(unary ? evaluator.unary(op, first)
                                  : evaluator.binary(op, first, values.from_python(operands[1])));
  });
}

nb::list builtin_names() {
  nb::list names;
  for (const frontend::Builtin* builtin : frontend::all_builtins()) names.append(to_str(builtin->name));
  return names;
}

nb::str builtin_source(const nb::str& name) {
  const frontend::Builtin* builtin = frontend::find_builtin(text_of(name));
  if (!builtin) throw nb::key_error(name.c_str());
  return to_str(builtin->source);
}

}  // namespace

LoweredKernel lower_kernel(nb::handle jit_function, std::span<const KernelArgument> arguments,
                           const frontend::Settings& settings) {
  nb::object reads = nb::module_::import_("tegula.runtime._reads").attr("Reads")();
  ir::Function function = lower_with_host(jit_function, arguments, settings, reads);
  nb::list constants;
  for (const KernelArgument& argument : arguments) list_constants(argument, constants);
  reads.attr("finish")(constants);
  return {std::move(function), reads};
}

void bind_language(nb::module_& module) {
  nb::class_<Handle>(module, "Handle");  // NOLINT(bugprone-unused-raii): constructing it registers the class.
  module.def("builtin_names", builtin_names);
  module.def("builtin_source", builtin_source);
  module.def("is_compiling", [] { return calling_host != nullptr; });
  module.def("call_value", call_value);
  module.def("value_attribute", value_attribute);
  module.def("apply_to_values", apply_to_values);
}

}  // namespace tegula::python
