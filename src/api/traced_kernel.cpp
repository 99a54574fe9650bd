// Kernels whose body is a callback.

#include <algorithm>
#include <memory>

#include "api/dtypes.h"
#include "api/errors.h"
#include "api/jit_kernel.h"
#include "api/trace.h"

namespace tegula::api {
namespace {

using frontend::DType;
using frontend::Number;
using frontend::Tensor;
using frontend::Value;

/// What a `tegula_parameter` accepts.
struct TypedParameter {
  std::string name;
  std::optional<DType> dtype;
  bool is_constexpr;
  bool is_optional;
};

struct Body {
  std::string name;
  std::vector<TypedParameter> parameters;
  tegula_callback callback;
  std::shared_ptr<void> context;
};

bool is_identifier(std::string_view name) {
  auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  auto is_letter = [](char c) { return c == '_' || (c & 0x80) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); };
  return !name.empty() && !is_digit(name[0]) &&
         std::ranges::all_of(name, [&](char c) { return is_letter(c) || is_digit(c); });
}

std::string checked_name(const char* name, const char* what) {
  if (!is_identifier(required(name, what))) fail(ErrorKind::Argument, what, " must be an identifier, not '", name, "'");
  return name;
}

TypedParameter parameter_of(const tegula_parameter& given) {
  std::string name = checked_name(given.name, "a parameter's name");
  auto has = [&](int flag) { return (given.flags & flag) != 0; };
  bool is_pointer = has(TEGULA_PARAMETER_POINTER);
  bool is_constexpr = has(TEGULA_PARAMETER_CONSTEXPR);
  if (given.flags < 0 || given.flags >= 2 * TEGULA_PARAMETER_OPTIONAL || (is_pointer && is_constexpr) ||
      (has(TEGULA_PARAMETER_CONST) && !is_pointer))
    fail(ErrorKind::Argument, "the parameter '", name, "' cannot have the flags ", given.flags);
  std::optional<DType> dtype;
  if (is_pointer || given.dtype != TEGULA_NO_DTYPE) dtype = dtype_of(given.dtype);
  if (is_pointer) dtype = dtype->pointer(has(TEGULA_PARAMETER_CONST));
  return {name, dtype, is_constexpr, has(TEGULA_PARAMETER_OPTIONAL)};
}

/// The value in the parameter's type, if it has a form in it.
std::optional<Value> converted(frontend::KernelBuilder& builder, const TypedParameter& parameter, const Value& value) {
  if (!parameter.dtype || (parameter.is_optional && value.is_none())) return value;
  DType dtype = *parameter.dtype;
  if (const Tensor* tensor = value.tensor()) {
    DType given = tensor->dtype;
    given.is_const |= dtype.is_const;
    return given == dtype && !parameter.is_constexpr ? std::optional<Value>(Tensor{tensor->value, dtype})
                                                     : std::nullopt;
  }
  const Number* number = value.number();
  if (!number || dtype.is_pointer() || !fits(*number, dtype)) return std::nullopt;
  if (!parameter.is_constexpr) return builder.full({}, *number, dtype);
  if (dtype.is_float()) return Number::of_float(number->as_double());
  return dtype.is_bool() ? Value::boolean(number->truth()) : Value::integer(number->integer);
}

ir::Function lower(const Body& body, std::span<const frontend::Argument> arguments,
                   const frontend::Settings& settings) {
  ir::Function function;
  function.name = body.name;
  Trace trace(settings, function);
  frontend::Evaluator& evaluator = trace.tracer.evaluator();
  std::vector<frontend::Tracer::Variable> variables;
  for (const TypedParameter& parameter : body.parameters) {
    Value given = frontend::declare(evaluator, parameter.name, arguments[variables.size()]);
    std::optional<Value> value = converted(evaluator.builder, parameter, given);
    if (!value)
      fail(ErrorKind::Argument, body.name, ": '", parameter.name, "' must be ",
           parameter.is_constexpr ? "a constant " : "", *parameter.dtype, ", not ", evaluator.describe(given));
    variables.push_back(trace.tracer.add(*value));
  }
  trace.run(body.callback, body.context.get(), variables);
  trace.attempt([&] { trace.tracer.finish(); });
  trace.check();
  return function;
}

standalone::KernelDefinition definition_of(Body body) {
  standalone::KernelDefinition definition{.name = body.name};
  for (const TypedParameter& parameter : body.parameters) {
    if (std::ranges::count(body.parameters, parameter.name, &TypedParameter::name) > 1)
      fail(ErrorKind::Argument, body.name, " has two parameters named '", parameter.name, "'");
    bool is_number = parameter.dtype && !parameter.dtype->is_pointer() && !parameter.is_constexpr;
    definition.parameters.push_back({.name = parameter.name,
                                     .is_constexpr = parameter.is_constexpr,
                                     .annotation = is_number ? parameter.dtype : std::nullopt,
                                     .folds_one = true});
  }
  definition.lower = [body = std::move(body)](auto arguments, const auto& settings) {
    return lower(body, arguments, settings);
  };
  return definition;
}

}  // namespace

std::shared_ptr<const Kernel> define_kernel(const tegula_definition& definition) {
  auto release = [free = definition.free_context](void* context) {
    if (free) free(context);
  };
  Body body{.context = std::shared_ptr<void>(definition.context, release)};
  body.name = checked_name(definition.name, "a kernel's name");
  body.callback = required(definition.body, "the body");
  for (const tegula_parameter& parameter :
       list_of(definition.parameters, definition.parameter_count, "the list of parameters"))
    body.parameters.push_back(parameter_of(parameter));
  return make_kernel(definition_of(std::move(body)));
}

}  // namespace tegula::api
