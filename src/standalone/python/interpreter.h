#pragma once

#include <functional>
#include <optional>

#include "frontend/evaluator.h"
#include "standalone/python/objects.h"

namespace tegula::standalone {

class Modules;

/// An import that fails in Python too, so that a `try` around it goes on to its handler.
class ImportError : public Error {
 public:
  explicit ImportError(std::string message) : Error(ErrorKind::Kernel, std::move(message)) {}
};

/// Runs the plain Python around kernels: constants, tables of configurations, helpers and lambdas. It touches nothing
/// outside itself, and whatever it does not know is an error, never a guess.
class Interpreter {
 public:
  static constexpr int64_t max_steps = 1 << 20;

  Interpreter(Modules& modules, frontend::Evaluator& evaluator) : modules(modules), evaluator(&evaluator) {}

  Modules& modules;
  /// Does what kernels can do too. It is the kernel's own while a kernel is the caller, whose tensors it knows.
  frontend::Evaluator* evaluator;
  int64_t steps_left = max_steps;

  /// Bounds time, memory and the stack.
  void spend(int64_t steps = 1);

  // statements.cpp
  void run_statement(Module& module, const Node& statement);

  // expressions.cpp
  Value evaluate_in(Module& module, const Value& closure, const Node& expression);
  /// A variable, but not one of Python's builtins. `scope` is null at the top level.
  std::optional<Value> find_variable(Module& module, Scope* scope, const std::string& name);

  // calls.cpp
  Value call(const Value& callee, Arguments arguments);

  // operations.cpp
  Value binary(Operator op, const Value& lhs, const Value& rhs);
  bool equal(const Value& a, const Value& b);
  bool less(const Value& a, const Value& b);
  bool truth(const Value& value);
  std::vector<Value> iterate(const Value& value);
  /// The same for a caller to whom the order makes no difference, so sets will do.
  std::vector<Value> members(const Value& value);
  Value subscript(const Value& owner, const Value& index);
  /// Of a dict, or of a heuristic's arguments.
  std::optional<Value> find_item(const Value& owner, const Value& key);
  void set_item(const Value& owner, const Value& index, Value value);
  Value make_tuple(std::vector<Value> items);
  Value make_set(const std::vector<Value>& items);
  /// As a kernel holds it, where lists cannot change.
  Value frozen(const Value& value, int depth = 0);
  /// The inverse; tensors whose value is known become numbers.
  Value thawed(const Value& value);

  // attributes.cpp
  std::optional<Value> find_attribute(const Value& owner, std::string_view name);
  /// The same without the attributes that the evaluator knows.
  std::optional<Value> find_own_attribute(const Value& owner, std::string_view name);
  Value attribute(const Value& owner, std::string_view name);

 private:
  enum class Flow : uint8_t { Next, Break, Continue, Return };

  struct Frame {
    Module& module;
    Value scope;          ///< None at the top level.
    frontend::Span span;  ///< What is being evaluated.
    Value result;         ///< For a generator, the list of what it has yielded.
    bool is_generator = false;
    int tries = 0;
  };

  /// Gives errors their place in the source.
  Value in_frame(Frame frame, const std::function<Value()>& body);
  Value invoke(const Function& function, Arguments arguments);
  Scope& scope() const;
  const std::string& name_of(const Node& node) const;

  Value evaluate(const Node& node);
  /// The value, or else an unset one that says why there is none.
  Value attempt(const std::function<Value()>& work);
  Value evaluate_host_code(const Node& node);
  Value evaluate_call(const Node& node);
  Value evaluate_comparison(const Node& node);
  Value evaluate_field(const Node& node);
  Value evaluate_comprehension(const Node& node);
  void evaluate_clauses(const Node& comprehension, size_t clause, std::vector<Value>& items);
  std::vector<Value> evaluate_items(std::span<const Node* const> nodes);
  Value look_up(const Node& name);
  Value make_function(const Node& node);

  Flow execute(const Node& node);
  Flow execute_host_code(const Node& node);
  Flow execute_loop(const Node& node);
  Flow execute_try(const Node& node);
  void execute_import(const Node& node);
  void execute_update(const Node& node);
  Value make_class(const Node& node);
  void define(const Node& node);
  void assign(const Node& target, const Value& value);
  void bind(const std::string& name, Value value);

  Frame* frame_ = nullptr;
  int depth_ = 0;
};

/// As Python would name the value's class.
std::string type_name(const Value& value);

}  // namespace tegula::standalone
