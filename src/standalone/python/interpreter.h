#pragma once

#include "frontend/evaluator.h"
#include "standalone/python/modules.h"

namespace tegula::standalone {

/// An import that fails in Python too, so that a `try` around it goes on to its handler.
struct ImportError : Error {
  using Error::Error;
};

/// Runs the plain Python around kernels: constants, tables of configurations, helpers and lambdas. It touches nothing
/// outside itself. A result is the one that every Python from 3.10 on gives; all else is an error, never a guess.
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
  /// If it cannot be run, what it may have done is put in doubt.
  bool run_statement(Module& module, const Node& statement);

  // expressions.cpp
  Value evaluate_in(Module& module, const Value& closure, const Node& expression);
  /// A variable, but not one of Python's builtins. `scope` is None at the top level.
  std::optional<Value> find_variable(Module& module, const Value& scope, const std::string& name);

  // calls.cpp
  Value call(const Value& callee, Arguments arguments);

  // iterators.cpp
  Value iterator(const Value& value);
  std::optional<Value> next(const Value& iterator);
  /// All the items.
  std::vector<Value> iterate(const Value& value);

  // operations.cpp
  Value binary(Operator op, const Value& lhs, const Value& rhs);
  /// As containers compare their items.
  bool equal(const Value& a, const Value& b);
  bool truth(const Value& value);
  bool is_hashable(const Value& value);
  Value subscript(const Value& owner, const Value& index);
  /// Of a dict, or of a heuristic's arguments.
  std::optional<Value> find_item(const Value& owner, const Value& key);
  /// Without a value, removes a dict's key.
  void set_item(const Value& owner, const Value& index, std::optional<Value> value);
  Value make_tuple(std::vector<Value> items);
  /// As a kernel holds it, where lists cannot change and constants have no boxes.
  Value frozen(const Value& value, int depth = 0);
  /// The inverse; tensors whose value is known become numbers.
  Value thawed(const Value& value);

  // attributes.cpp
  std::optional<Value> find_attribute(const Value& owner, std::string_view name);
  /// The same without the attributes that the evaluator knows.
  std::optional<Value> find_own_attribute(const Value& owner, std::string_view name);
  Value attribute(const Value& owner, std::string_view name);

 private:
  /// A statement that has been begun, or a clause of a comprehension.
  struct Task {
    const Node* node;
    size_t progress = 0;
    Value items;  ///< A loop's iterator.
  };

  /// Statements nest in `tasks` and not on the stack, so that a generator can stop anywhere.
  struct Frame {
    Module& module;
    Value scope;              ///< None at the top level.
    std::vector<Task> tasks;  ///< The innermost is last.
    frontend::Span span;      ///< What is being evaluated.
    Value result;
    Frame* caller = nullptr;
  };

  /// With the place that is being evaluated, unless it has one.
  frontend::SourceError located(const Error& error) const;
  void in_frame(Frame& frame, const std::function<void()>& body);
  Value invoke(const Value& callee, Arguments arguments);
  Value make_generator(Value code, Frame frame);
  /// The scope that a function, a class or a comprehension sees if it is made now.
  const Value& closure() const {
    return is_a(frame_->scope, "class") ? as<Scope>(frame_->scope)->held[0] : frame_->scope;
  }
  const std::string& name_of(const Node& node) const { return frame_->module.syntax.names[node.slot]; }

  Value evaluate(const Node& node);
  /// The value, or else an unset one that says why there is none.
  Value attempt(const Node& node);
  Value evaluate_host_code(const Node& node);
  Value evaluate_call(const Node& node);
  std::vector<Value> evaluate_parts(const Node& node);
  Value look_up(const Node& name);
  Value make_function(const Node& node);

  /// Runs up to the next `yield` and gives its value, or up to the end.
  std::optional<Value> resume(Frame& frame);
  std::optional<Value> advance(Task& task);
  void execute(const Node& node);
  void leave(const Node& exit);
  /// Whether an error now would be caught, in Python.
  bool is_trying() const;
  void execute_import(const Node& node);
  void execute_update(const Node& node);
  Value make_class(const Node& node);
  void assign(const Node& target, const Value& value);
  void store(const Node& target, Values operands, const Value& value);
  void bind(const std::string& name, Value value);

  Frame* frame_ = nullptr;
  int depth_ = 0;
};

// The functions and modules of Python and its libraries that definitions of kernels use.

using NativeTable = std::initializer_list<NativeEntry>;
extern const NativeTable python_builtins, container_methods, iterator_functions, text_functions, library_functions;

/// A function from one of the tables above, with its first arguments bound.
std::optional<Value> find_native(std::string_view name, std::vector<Value> bound = {});
Value call_native(Interpreter& interpreter, std::string_view name, std::vector<Value> arguments);
/// A name that needs no import. Throws for one that only Python has.
std::optional<Value> find_python_builtin(std::string_view name);

/// Whether this is a module that can be imported wherever Tegula can.
bool is_known_library(std::string_view path);
/// Throws an `ImportError` if it is known not to exist.
Value import_library(Modules& modules, std::string_view path);
/// Nothing if it is known not to exist.
std::optional<Value> library_member(Interpreter& interpreter, const std::string& path, std::string_view name);

int64_t integer_of(const Value& value);
const std::string& text_of(const Value& value);
/// As `format`, and so by default as `str`.
std::string format(Interpreter& interpreter, const Value& value, std::string_view specification = "");
/// For messages: as `repr`, or else the value's class.
std::string describe(Interpreter& interpreter, const Value& value);
/// An iterator for a caller to whom the order makes no difference, so sets will do.
Value in_any_order(Interpreter& interpreter, const Value& value);
inline Value make_dict(const NamedValues& entries) { return make<Dict>(pairs_of(entries)); }
/// The entries of a dict whose keys are strings.
NamedValues entries_of(const Value& dict);

}  // namespace tegula::standalone
