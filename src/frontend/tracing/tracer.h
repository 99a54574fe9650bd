#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/evaluator.h"

namespace tegula::frontend {

/// Builds a kernel that has no source text. A program in another language runs, and calls the language's functions by
/// name; they are the evaluator's, so the types, the errors and the IR are those of the same kernel in Python.
///
/// The program holds numbered variables. Each belongs to the loop, branch or function in which it was made, and has no
/// value once that has ended; so no value can be used where its IR value is out of scope. Every method may throw an
/// `Error`, after which the tracer can only be destroyed.
class Tracer {
 public:
  using Variable = uint32_t;

  Tracer(const Settings& settings, ir::Function& function);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  Evaluator& evaluator() { return evaluator_; }
  /// Attributes the ops that follow to this place.
  void locate(std::string_view file, uint32_t line, uint32_t column);
  /// "file:line:column" of the place where the program is, or where the mistake that was just thrown is.
  std::string place() const;

  // Variables and calls: tracer.cpp

  Variable add(Value value);
  bool exists(uint64_t variable) const { return variable < variables_.size(); }
  Value read(Variable variable);
  /// As `read`, but a variable without a value is no mistake yet: programs copy what they never use.
  Value peek(Variable variable);
  void assign(Variable variable, Value value);
  /// A builtin, or one of the forms that Python has syntax for: an operator, `.name` for an attribute or a method of
  /// the first argument, `[]` for a subscript, `()` for a tuple, `:` for a slice and `...`.
  Value call(std::string_view name, Arguments arguments);
  /// What `reduce` and its like can call. `body` takes a variable for each argument, and sees no others but constants.
  Value function(std::function<Value(std::span<const Variable>)> body);
  void finish();

  // Loops and branches: control_flow.cpp
  //
  // Which variables a loop carries is known only when its body has run. So the body runs twice: a rehearsal that is
  // thrown away, then the real thing. Both sides of a branch always run, so that a rehearsal misses no assignment.

  void begin_for(const Value& range);
  void begin_while(const Value& condition);
  Value loop_index();
  /// `repeats` is the condition of a `while` after an iteration. Returns whether the body must be run again.
  bool end_loop(const Value& repeats);
  void begin_if(const Value& condition);
  void begin_else();
  void end_if();

 private:
  /// Answers what the evaluator asks of a host; tracer.cpp.
  class Callbacks;

  struct Assignment {
    Value before;
    ir::Location location;
  };
  using Assignments = std::map<Variable, Assignment>;
  using Values = std::map<Variable, Value>;

  /// One thing that the program did, to tell whether two runs of a loop's body did the same.
  struct Step {
    uint64_t what;
    bool is_variable;
    ir::Location location;
  };

  /// A loop, a branch or a function that has begun and not ended.
  struct Region {
    enum class Kind : uint8_t { Loop, Branch, Function };

    Kind kind = Kind::Loop;
    ir::Location location;
    int runs = 0;  ///< That have begun: the rehearsal and the real one, or the two sides.
    Variable first_variables[2] = {};
    ir::BlockId blocks[2];
    std::optional<ir::Builder::Inside> inside;
    Assignments assigned;  ///< To outer variables, in this run.
    Value condition;       ///< Of a branch, or on entering a `while`.

    Values first_side;

    std::optional<Iterations> range;
    ir::Attributes attributes;
    Value index;
    size_t first_steps[2] = {};
    Values carried;  ///< As they are before the loop.

    Variable first_variable() const { return first_variables[runs - 1]; }
    /// "loop on line 12"
    std::string title() const;
  };

  Region& open(Region::Kind kind);
  /// Fails unless it is of this kind.
  Region& innermost(Region::Kind kind);
  /// Without a block of its own, the run's ops go where the region stands.
  void begin_run(Region& region, bool has_block = true);
  /// Ends the run's variables and undoes its assignments to outer ones. Returns what it left in those.
  Values end_run(Region& region);
  /// Whether the ops that are built now will be thrown away: in a rehearsal, or on the side that a constant rules out.
  bool is_discarding() const;
  /// Code that never runs may meet numbers that it never would, such as a step of zero. So if `use` refuses a value
  /// there, it gets another try with the value's scalars unknown.
  Value leniently(const Value& value, const std::function<Value(const Value&)>& use);
  void record(uint64_t what, bool is_variable = false);

  Value condition_of(const Value& value, std::string_view user);
  void begin_body(Region& loop);
  void check_same_steps(const Region& loop);
  ir::Values next_values(const Region& loop);
  void finish_loop(Region& loop, const Value& repeats);

  std::unique_ptr<Host> host_;
  Evaluator evaluator_;
  KernelBuilder& builder_ = evaluator_.builder;
  std::vector<Value> variables_;
  std::deque<Region> regions_;
  std::vector<Step> steps_;
};

}  // namespace tegula::frontend
