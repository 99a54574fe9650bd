// The front end's host for kernels that are written in Python: names are resolved, and foreign objects operated on,
// by the interpreter itself.

#include "bindings/host.h"

#include <algorithm>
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
  PythonHost() : outer_(std::exchange(calling_host, this)) {}
  PythonHost(const PythonHost&) = delete;
  PythonHost& operator=(const PythonHost&) = delete;
  ~PythonHost() override { calling_host = outer_; }

  ValueConverter values;
  std::vector<GlobalRead> reads;

  frontend::Source source(const Object& function) override {
    return guarded([&] {
      nb::handle jit = python_object(function);
      return frontend::Source{text_of(jit.attr("src")), text_of(jit.attr("file_name")),
                              nb::cast<uint32_t>(jit.attr("starting_line_number"))};
    });
  }

  std::optional<Value> global(const Object& function, std::string_view name) override {
    return guarded([&]() -> std::optional<Value> {
      nb::str key = to_str(name);
      GlobalRead read{values.bridge("scope_of")(python_object(function), key), key};
      read.value = nb::borrow(read.current());
      if (!read.value.is_valid()) return std::nullopt;
      remember(read);
      return values.from_python(read.value);
    });
  }

  Value default_argument(const Object& function, std::string_view parameter) override {
    return guarded(
        [&] { return values.from_python(values.bridge("default_of")(python_object(function), to_str(parameter))); });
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
      nb::str key = to_str(name);
      nb::object found = nb::steal(PyObject_GetAttr(object.ptr(), key.ptr()));
      if (!found.is_valid()) {
        if (!PyErr_ExceptionMatches(PyExc_AttributeError)) throw nb::python_error();
        PyErr_Clear();
        return std::nullopt;
      }
      Value value = values.from_python(found);
      if (PyModule_Check(object.ptr()) && !value.builtin() && !is_ours(object)) {
        GlobalRead read{nb::borrow(PyModule_GetDict(object.ptr())), key, found};
        if (read.current() == found.ptr()) remember(read);
      }
      return value;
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
      Value result = values.from_python(values.bridge("call_foreign")(function, positional, named));
      for (nb::handle found : values.bridge("globals_of")(function)) {
        GlobalRead read{found[0], found[1]};
        read.value = nb::borrow(read.current());
        if (read.value.is_valid()) remember(read);
      }
      return result;
    });
  }

  Value apply(Evaluator& evaluator, Operator op, std::span<const Value> operands) override {
    evaluator_ = &evaluator;
    return guarded([&] {
      nb::list objects;
      for (const Value& operand : operands) objects.append(values.to_python(operand));
      return values.from_python(values.bridge("apply_operator")(to_str(spelling(op)), objects));
    });
  }

  void print(std::string_view text) override {
    guarded([&] { nb::print(to_str(text), to_str("")); });
  }

  /// Lets Python code that the kernel has called use the evaluator. An error keeps its kind and place on the way back.
  template <typename Work>
  static nb::object reenter(const Work& work) {
    PythonHost* host = calling_host;
    if (!host || !host->evaluator_) throw nb::value_error("this can only be used inside a @jit function");
    try {
      return work(*host->evaluator_, host->values);
    } catch (const Error& error) {
      host->pending_ = std::current_exception();
      host->pending_text_ = error.what();
      throw;
    }
  }

 private:
  static bool is_ours(nb::handle module) {
    std::string name = text_of(nb::getattr(module, "__name__", nb::none()));
    return name == "tegula" || name.starts_with("tegula.");
  }

  void remember(const GlobalRead& read) {
    auto same = [&](const GlobalRead& other) { return other.scope.is(read.scope) && other.name.equal(read.name); };
    if (std::ranges::none_of(reads, same)) reads.push_back(read);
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
      frontend::reject(text_of(error.type().attr("__name__")), ": ", text);
    } catch (const nb::cast_error&) {
      frontend::reject("an object of the host has an attribute of the wrong type");
    }
  }

  PythonHost* outer_;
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
  PythonHost host;
  std::vector<frontend::Argument> converted;
  for (const KernelArgument& argument : arguments) converted.push_back(convert_argument(host.values, argument));
  ir::Function function = frontend::lower(host, host.values.from_python(jit_function), converted, settings);
  return {std::move(function), std::move(host.reads)};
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
