#pragma once

#include <unordered_map>

#include "standalone/kernel_definition.h"
#include "standalone/python/effects.h"

// What host code has that kernels do not. Numbers, strings, tuples and dtypes are the front end's own values. An unset
// value with a reason stands for one that only Python could have computed: it is an error once it is needed.
namespace tegula::standalone {

using frontend::Arguments;
using frontend::Number;
using frontend::Operator;
using frontend::reject;
using frontend::Value;
using Values = std::span<const Value>;

class Interpreter;
struct Module;

template <typename... Parts>
[[noreturn]] void needs_python(const Parts&... what) {
  reject("only Python could resolve ", what...);
}

/// The value, unless only Python could have computed it.
const Value& known(const Value& value);
/// Whether an optional argument is there, and is not None.
inline bool is_given(const Value& value) { return !value.is_none() && !(value.unset() && !value.unset()->why); }

struct Thing : frontend::Object {
  explicit Thing(std::string type, std::vector<Value> held = {}) : type(std::move(type)), held(std::move(held)) {}
  ~Thing() override;
  const void* identity() const override { return this; }
  bool is_jit_function() const override { return false; }
  /// What it holds, if it can change. Throws once it is in doubt.
  std::vector<Value>& parts() { return known(doubt), held; }

  const std::string type;  ///< As Python would name its class.
  std::vector<Value> held;
  Value doubt;  ///< Unset, with the reason, once code that could not be run may have changed it.
};

template <typename T>
T* as(const Value& value) {
  return dynamic_cast<T*>(const_cast<frontend::Object*>(value.object()));
}

template <typename T, typename... Parts>
Value make(Parts&&... parts) {
  return std::shared_ptr<const frontend::Object>(std::make_shared<T>(std::forward<Parts>(parts)...));
}

struct List final : Thing {
  explicit List(std::vector<Value> items = {}) : Thing("list", std::move(items)) {}
};

/// A "set" or a "frozenset". Nothing may depend on its order, which here is not Python's.
struct Set final : Thing {
  using Thing::Thing;
};

/// A key and a value, in turn.
std::vector<Value> pairs_of(const NamedValues& entries);

/// Its parts are such pairs.
struct Dict final : Thing {
  explicit Dict(std::vector<Value> parts = {}) : Thing("dict", std::move(parts)) {}
  int64_t edits = 0;  ///< Counts the keys that came and went.
};

/// A "range" of the integers in a tuple, or the "dict_keys", "dict_values" or "dict_items" of a dict.
struct View final : Thing {
  View(std::string type, const Value& source) : Thing(std::move(type), {source}) {}
};

/// Computes each item when it is asked for, from what it holds.
struct Iterator final : Thing {
  using Step = std::function<std::optional<Value>(Interpreter&, Values held)>;
  Iterator(std::vector<Value> held, Step step) : Thing("iterator", std::move(held)), step(std::move(step)) {}
  Step step;
  bool is_running = false;  ///< Stays set if a step fails.
};

/// Stands for a value without being it: a "constexpr", a member of an "IntEnum", a "torch.dtype", or an array's
/// "dtype".
struct Boxed final : Thing {
  Boxed(std::string type, const Value& value) : Thing(std::move(type), {value}) {}
};

/// The dict that a heuristic gets.
struct LaunchArguments final : Thing {
  explicit LaunchArguments(const Heuristic::Lookup& lookup) : Thing("arguments"), lookup(&lookup) {}
  const Heuristic::Lookup* lookup;  ///< Null once the heuristic has returned.
};

/// Attributes and nothing else, held as a dict would: a "Config", a "target", an "array", a "class" of constants, an
/// "enumeration", or the arguments of a decorator.
struct Record final : Thing {
  Record(std::string type, const NamedValues& attributes) : Thing(std::move(type), pairs_of(attributes)) {}
  /// Null if there is no such attribute.
  Value* find(std::string_view name);
  Value& operator[](std::string_view name) { return *find(name); }
};

/// The variables of a module, or of a "call" (as a comprehension is one) or a "class". It holds the scope around it.
struct Scope final : Thing, std::enable_shared_from_this<Scope> {
  Scope(std::string type, const Value& outer, const Effects* code) : Thing(std::move(type), {outer}), code(code) {}
  ~Scope() override;
  const Effects* code;  ///< Says which names are its own. Null for a module's.
  std::unordered_map<std::string, Value> variables;
  bool is_enclosed = false;
};

/// A `def` or a lambda. To follow what code may do, also a class or a comprehension.
struct Function final : Thing {
  /// It holds the enclosing scope, which is None for the module's, and then a default for each parameter.
  Function(Module& module, const Node& node, std::vector<Value> held)
      : Thing("function", std::move(held)), module(module), node(node) {}
  const Value& closure() const { return held[0]; }
  std::span<const Node* const> parameters() const { return std::span(node.children).subspan(2); }
  const Value& default_of(size_t parameter) const { return held[1 + parameter]; }
  Module& module;
  const Node& node;
};

/// A function under `@jit`, or a kernel under `@autotune` or `@heuristics`.
struct Decorated final : Thing {
  /// `settings` is a `Record` of the decorator's arguments, with the decorator's name as its type.
  Decorated(const Value& settings, const Value& inner)
      : Thing(as<Function>(inner) ? "JITFunction" : "KernelInterface", {settings, inner}) {}
  bool is_jit_function() const override { return as<Function>(inner()) != nullptr; }
  Record& settings() const { return *as<Record>(held[0]); }
  const Value& inner() const { return held[1]; }
};

/// A function of Python's or of a library, written in C++.
struct NativeEntry {
  std::string_view name;  ///< "len", "math.log2", or "list.append" for a method.
  /// Separated by spaces. `x?` is unset if it is not given, `x?4` is 4, `*x` is a tuple and `**x` a dict. Only those
  /// after a `/` or a `*` can be given by name.
  std::string_view parameters;
  Value (*run)(Interpreter&, Values);  ///< If it is null, a call gives a `Record` of the arguments.
};

/// It holds the first arguments of each call.
struct Native final : Thing {
  Native(const NativeEntry& entry, std::vector<Value> bound) : Thing("function", std::move(bound)), entry(entry) {}
  const void* identity() const override { return held.empty() ? static_cast<const void*>(&entry) : this; }
  const NativeEntry& entry;
};

/// A module that is not read from source, or something in one, by its dotted name. Most are known by name alone.
struct Library final : Thing {
  explicit Library(std::string path) : Thing("module"), path(std::move(path)) {}
  std::string path;
};

/// A module or package beside the kernel's file. It is read when it is first looked into.
struct Neighbor final : Thing {
  explicit Neighbor(std::string stem) : Thing("module"), stem(std::move(stem)) {}
  std::string stem;  ///< Its path, less ".py" or "/__init__.py".
};

/// As Python would name the value's class.
std::string type_name(const Value& value);
inline bool is_a(const Value& value, std::string_view type) { return value.object() && as<Thing>(value)->type == type; }
/// The items of a tuple or a list, else null.
const std::vector<Value>* sequence_of(const Value& value);
/// Without any `constexpr` around it.
inline const Value& unwrapped(const Value& x) { return is_a(x, "constexpr") ? as<Thing>(x)->held[0] : x; }
/// Without any box but that of a PyTorch dtype, which is no dtype of the language.
const Value& unboxed(const Value& value);

}  // namespace tegula::standalone
