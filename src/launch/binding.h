#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/dtype.h"
#include "launch/options.h"
#include "support/error.h"

namespace tegula::launch {

/// What a kernel's definition says about one parameter. `Constant` is how the caller's language holds a value.
template <typename Constant>
struct ParameterOf {
  std::string name;
  Constant default_value{};  ///< Null if it has none.
  std::optional<frontend::DType> annotation;
  bool is_constexpr = false;
  bool is_const = false;  ///< Whether stores through a pointer are refused, as for `tl.const`.
  bool specializes = true;
  bool specializes_on_alignment = true;
  /// Whether an annotated integer that is 1 becomes a constant, as one without an annotation does.
  bool folds_one = false;
};

template <typename Constant>
struct InterfaceOf {
  std::string name;
  std::vector<ParameterOf<Constant>> parameters;

  std::optional<size_t> find(std::string_view parameter) const {
    // From the end, where the parameters that are given by name usually are.
    for (size_t index = parameters.size(); index-- > 0;)
      if (parameters[index].name == parameter) return index;
    return std::nullopt;
  }
};

/// A call's arguments, sorted by the parameters and options that they are for. call.h describes `Reader`.
template <typename Reader>
class Binding {
 public:
  using Value = Reader::Value;
  using Interface = InterfaceOf<typename Reader::Constant>;

  /// `positional` counts the arguments without names, which `at` gives.
  template <typename At>
  Binding(const Interface& kernel, size_t positional, const At& at) : kernel(kernel), values(kernel.parameters.size()) {
    if (positional > values.size())
      fail(ErrorKind::Argument, kernel.name, " takes ", values.size(), " arguments, but was given ", positional);
    for (size_t index = 0; index < positional; ++index) values[index] = at(index);
  }

  /// An integer may be for a parameter and for an option of the same name.
  void add(std::string_view name, Value value) {
    std::optional<size_t> index = kernel.find(name);
    bool may_be_option = !index || (Reader::is_integer(value) && name[0] >= 'a');  // All options are in lower case.
    std::optional<Option> option = may_be_option ? find_option(name) : std::nullopt;
    if (!index && !option)
      fail(ErrorKind::Argument, kernel.name, " has no parameter '", name, "', and no option has that name");
    if ((index && values[*index]) || (option && has(*option)))
      fail(ErrorKind::Argument, kernel.name, " was given argument '", name, "' twice");
    if (index) values[*index] = value;
    if (option && row_of(*option).kind != OptionRow::Ignored) Reader::read_option(*option, value, options);
  }

  /// Supplies the defaults, and throws an `Error` if an argument is still missing.
  void complete() {
    for (size_t index = 0; index < values.size(); ++index) {
      if (values[index]) continue;
      const auto& parameter = kernel.parameters[index];
      if (!parameter.default_value)
        fail(ErrorKind::Argument, kernel.name, " is missing argument '", parameter.name, "'");
      values[index] = Reader::value_of(parameter.default_value);
    }
  }

  bool has(Option option) const { return row_of(option).is_number() && options.get(option); }

  const Interface& kernel;
  SmallVector<Value, 48> values;  ///< Null for those that were not given.
  Options options;
};

}  // namespace tegula::launch
