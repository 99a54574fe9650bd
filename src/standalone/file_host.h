#pragma once

#include "standalone/python/interpreter.h"

namespace tegula::standalone {

/// The front end's host for kernels that are read from source: names are the modules' own variables, and the
/// interpreter does what the evaluator leaves to Python. It serves one compilation or one call of host code.
class FileHost final : public frontend::Host {
 public:
  explicit FileHost(Modules& modules);

  frontend::Source source(const frontend::Object& function) override;
  std::optional<Value> global(const frontend::Object& function, std::string_view name) override;
  Value default_argument(const frontend::Object& function, std::string_view parameter) override;
  std::optional<Value> builtin(std::string_view name) override;
  std::optional<Value> attribute(frontend::Evaluator& evaluator, const Value& owner, std::string_view name) override;
  Value call(frontend::Evaluator& evaluator, const Value& callee, const Arguments& arguments) override;
  Value apply(frontend::Evaluator& evaluator, Operator op, std::span<const Value> operands) override;
  void print(std::string_view text) override;

 private:
  ir::Function scratch_;
  frontend::Evaluator outside_kernels_;

 public:
  Interpreter interpreter;
};

}  // namespace tegula::standalone
