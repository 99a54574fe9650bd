#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "frontend/syntax/tree.h"
#include "standalone/kernel_definition.h"

// What host code has that kernels do not. Numbers, strings, tuples and dtypes are the front end's own values. An unset
// value with a reason stands for one that only Python could have computed: it is an error once it is needed.
namespace tegula::standalone {

using frontend::Arguments;
using frontend::Node;
using frontend::Operator;
using frontend::reject;
using frontend::Value;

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

class Thing : public frontend::Object {
 public:
  explicit Thing(std::vector<Value> parts = {}) : parts_(std::move(parts)) {}
  ~Thing() override;

  const void* identity() const override { return this; }
  bool is_jit_function() const override { return false; }
  /// As Python would name its class.
  virtual std::string type_name() const = 0;

  /// The values that it holds. Throws once it is in doubt.
  std::vector<Value>& parts();
  /// Those that it held before any doubt.
  const std::vector<Value>& last_known_parts() const { return parts_; }
  /// Records that code which could not be run may have changed it, or what it holds.
  static void doubt(const Value& value, const Value& reason);

 protected:
  virtual bool is_mutable() const { return false; }

  std::vector<Value> parts_;

 private:
  Value doubt_;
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
  using Thing::Thing;
  std::string type_name() const override { return "list"; }
  bool is_mutable() const override { return true; }
};

/// Nothing may depend on its order, which here is not Python's.
struct Set final : Thing {
  using Thing::Thing;
  std::string type_name() const override { return "set"; }
  bool is_mutable() const override { return true; }
};

/// Its parts are a key and a value, in turn.
struct Dict final : Thing {
  using Thing::Thing;
  std::string type_name() const override { return "dict"; }
  bool is_mutable() const override { return true; }
};

/// The dict that a heuristic gets.
struct LaunchArguments final : Thing {
  explicit LaunchArguments(const Heuristic::Lookup& lookup) : lookup(&lookup) {}
  std::string type_name() const override { return "arguments"; }

  const Heuristic::Lookup* lookup;  ///< Null once the heuristic has returned.
};

/// Attributes and nothing else: a `Config`, a target, an array, a class of constants.
struct Record final : Thing {
  Record(std::string type, const NamedValues& attributes);
  std::string type_name() const override { return type; }
  bool is_mutable() const override { return true; }
  /// Null if there is no such attribute.
  Value* find(std::string_view name);
  Value& operator[](std::string_view name) { return *find(name); }

  std::string type;
  std::vector<std::string> names;
};

/// The variables of a module, a call, a class or a comprehension.
struct Scope final : Thing, std::enable_shared_from_this<Scope> {
  enum class Kind : uint8_t { Module, Call, Class, Comprehension };

  Scope(Kind kind, Value outer) : Thing({std::move(outer)}), kind(kind) {}
  ~Scope() override;
  std::string type_name() const override { return "scope"; }
  Scope* outer() const { return as<Scope>(parts_[0]); }

  Kind kind;
  bool is_enclosed = false;
  std::unordered_map<std::string, Value> variables;
  std::unordered_map<std::string, Scope*> declared;  ///< By `global` and `nonlocal`.
};

/// The scopes that functions have closed over. Such a scope often holds its function, so counting frees neither.
class Enclosures {
 public:
  Enclosures() = default;
  Enclosures(const Enclosures&) = delete;
  Enclosures& operator=(const Enclosures&) = delete;
  /// Empties them.
  ~Enclosures();
  /// With the scopes around it.
  void add(Scope* scope);

 private:
  std::vector<std::weak_ptr<Scope>> scopes_;
};

struct Function final : Thing {
  /// `parts` are the enclosing scope, which is None for the module's, and then a default for each parameter.
  Function(Module& module, const Node& node, std::vector<Value> parts)
      : Thing(std::move(parts)), module(module), node(node) {}
  std::string type_name() const override { return "function"; }
  const Value& closure() const { return parts_[0]; }
  std::span<const Node* const> parameters() const { return std::span(node.children).subspan(2); }
  const Value& default_of(size_t parameter) const { return parts_[1 + parameter]; }

  Module& module;
  const Node& node;
};

/// A function under `@jit`, or a kernel under `@autotune` or `@heuristics`.
struct Decorated final : Thing {
  /// `settings` is a `Record` of the decorator's arguments, with the decorator's name as its type.
  Decorated(Value settings, Value inner) : Thing({std::move(settings), std::move(inner)}) {}
  std::string type_name() const override { return is_jit_function() ? "JITFunction" : "KernelInterface"; }
  bool is_jit_function() const override { return as<Function>(inner()) != nullptr; }
  Record& settings() const { return *as<Record>(parts_[0]); }
  const Value& inner() const { return parts_[1]; }
};

/// A function of Python's or of a library, written in C++.
struct NativeEntry {
  std::string_view name;  ///< "len", "math.log2", or "list.append" for a method.
  /// Separated by spaces. `x?` is unset if it is not given, `*x` is a tuple and `**x` a dict.
  std::string_view parameters;
  Value (*run)(Interpreter&, std::span<const Value>);
};

/// Its parts are the first arguments of each call.
struct Native final : Thing {
  explicit Native(const NativeEntry& entry, std::vector<Value> bound = {}) : Thing(std::move(bound)), entry(entry) {}
  const void* identity() const override { return parts_.empty() ? static_cast<const void*>(&entry) : this; }
  std::string type_name() const override { return "function"; }

  const NativeEntry& entry;
};

/// A module that is not read from source, or something in one, by its dotted name. Most are known by name alone.
struct Library final : Thing {
  explicit Library(std::string path) : path(std::move(path)) {}
  std::string type_name() const override { return "module"; }

  std::string path;
};

/// A module or package beside the kernel's file. It is read when it is first looked into.
struct Neighbor final : Thing {
  explicit Neighbor(std::string stem) : stem(std::move(stem)) {}
  std::string type_name() const override { return "module"; }

  std::string stem;  ///< Its path, less ".py" or "/__init__.py".
};

}  // namespace tegula::standalone
