#include "api/constants.h"

#include "api/arguments.h"
#include "api/devices.h"
#include "api/dtypes.h"
#include "api/errors.h"
#include "frontend/value.h"

namespace tegula::api {
namespace {

using frontend::Number;
using frontend::Value;

struct ForeignValue : Foreign {
  explicit ForeignValue(Value value) : value(std::move(value)) {}
  Value value;
};

std::optional<tegula_argument> plain_form(const Value& value) {
  if (value.is_none()) return tegula_none();
  if (value.string() && value.string()->find('\0') == std::string::npos) return tegula_string(value.string()->c_str());
  if (const frontend::TensorType* type = value.type(); type && type->shape.empty() && !type->dtype.is_pointer())
    return tegula_argument{.kind = TEGULA_DTYPE, .dtype = number_of(type->dtype)};
  const Number* number = value.number();
  if (!number || number->integer < INT64_MIN || number->integer > UINT64_MAX) return std::nullopt;
  if (number->kind != Number::Kind::Int)
    return number->is_float() ? tegula_float(number->real) : tegula_bool(number->truth());
  tegula_argument integer = tegula_integer(static_cast<int64_t>(number->integer));
  if (number->integer > INT64_MAX) integer.dtype = TEGULA_UINT64;
  return integer;
}

}  // namespace

Constant constant_of(const Value& value) {
  if (std::optional<tegula_argument> plain = plain_form(value)) return own_copy(*plain);
  if (auto* tuple = compound_of(value, frontend::Compound::Kind::Tuple); tuple && tuple->fields.empty()) {
    std::vector<Constant> kept;
    std::vector<tegula_argument> items;
    for (const Value& item : tuple->items) items.push_back(*kept.emplace_back(constant_of(item)));
    return own_copy({.kind = TEGULA_TUPLE, .value = {.items = items.data()}, .size = items.size()});
  }
  auto foreign = std::make_shared<ForeignValue>(value);
  const void* identity = value.object() ? value.object()->identity() : value.builtin();
  return own_copy({.kind = foreign_kind,
                   .value = {.address = static_cast<Foreign*>(foreign.get())},
                   .size = address_of(identity ? identity : foreign.get())});
}

Value value_of(const tegula_argument& argument) {
  switch (argument.kind) {
    case TEGULA_NONE: return {};
    case TEGULA_BOOL: return Value::boolean(argument.value.integer != 0);
    case TEGULA_INTEGER:
      return exceeds_int64(argument) ? Value::integer(static_cast<uint64_t>(argument.value.integer))
                                     : Value::integer(argument.value.integer);
    case TEGULA_FLOAT: return Number::of_float(argument.value.real);
    case TEGULA_STRING: return Value::string(required(argument.value.string, "the string"));
    case TEGULA_DTYPE: return dtype_of(argument.dtype);
    case TEGULA_TUPLE: {
      Constant checked = own_copy(argument);  // It refuses a tuple that holds itself.
      std::vector<Value> items;
      for (const tegula_argument& item : items_of(*checked)) items.push_back(value_of(item));
      return Value::tuple(std::move(items));
    }
    case foreign_kind: return static_cast<const ForeignValue*>(static_cast<Foreign*>(argument.value.address))->value;
    default: fail(ErrorKind::Argument, spell(argument), " is not a compile-time value");
  }
}

}  // namespace tegula::api
