#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "frontend/builtins/builtin.h"
#include "frontend/evaluator.h"

namespace tegula::frontend {

using Integers = SmallVector<int64_t, 4>;

/// One argument of a native builtin. Each accessor converts it, or refuses it by the parameter's name.
class Given {
 public:
  Given(Evaluator& evaluator, std::string_view name, const Value& value)
      : value(value), evaluator_(evaluator), name_(name) {}

  const Value& value;

  /// Whether it is not None.
  explicit operator bool() const { return !value.is_none(); }
  Operand operand() const;
  Tensor tensor() const;
  std::optional<Tensor> optional_tensor() const;
  int64_t integer() const;
  bool flag() const;
  const std::string& text() const;
  DType dtype() const;
  /// The place of a string among `choices`. None and "" select the first.
  int choice(std::initializer_list<std::string_view> choices) const;

  /// The items of a sequence, or a lone value as the only one. A sequence that holds just a sequence counts as that
  /// one, so `f(2, 3)` and `f((2, 3))` agree.
  std::vector<Given> items() const;
  Integers integers() const;
  Tensors tensors() const;
  ir::Shape shape() const;

  [[noreturn]] void refuse(std::string_view expected) const;

 private:
  Evaluator& evaluator_;
  std::string_view name_;
};

/// What a native builtin gets: an argument for each parameter, and the means to build code.
class Call {
 public:
  Call(Evaluator& evaluator, const Builtin& builtin, const std::vector<Value>& arguments)
      : evaluator(evaluator), builder(evaluator.builder), builtin(builtin), arguments_(arguments) {}

  Evaluator& evaluator;
  KernelBuilder& builder;
  const Builtin& builtin;

  Given operator[](std::string_view parameter) const;

 private:
  const std::vector<Value>& arguments_;
};

/// `libdevice.<name>` on operands whose types select an overload.
Tensor call_libdevice(Evaluator& evaluator, std::string_view name, Tensors operands);
/// `base ** exponent`, where one of them is not known until run time.
Tensor power(Evaluator& evaluator, const Operand& base, const Operand& exponent);

}  // namespace tegula::frontend
