// Python's builtins on numbers, and those that ask about values.

#include <algorithm>
#include <charconv>
#include <cmath>

#include "frontend/builtins/builtin.h"
#include "standalone/python/interpreter.h"

namespace tegula::standalone {
namespace {

/// For the builtins that take no `constexpr`.
const Number& number_of(const Value& value) {
  if (is_a(value, "constexpr") || !unboxed(value).number()) needs_python("this use of a ", type_name(value));
  return *unboxed(value).number();
}

template <Operator is_better>
Value extremum(Interpreter& in, Values x) {
  const std::vector<Value>& given = *x[0].items();
  if (given.size() != 1 && !x[2].unset()) reject("a default needs a single sequence");
  const Value& source = given.size() == 1 ? given[0] : x[0];
  Value items = in.iterator(as<Set>(source) && !is_given(x[1]) ? call_native(in, "sorted", {source}) : source);
  Value best = x[2], best_key = Value::Unset{};
  while (std::optional<Value> item = in.next(items)) {
    Value key = is_given(x[1]) ? in.call(x[1], {{*item}}) : *item;
    if (best_key.unset() || in.truth(in.binary(is_better, key, best_key))) best = *item, best_key = key;
  }
  if (best.unset()) reject("an empty sequence has no least or greatest item");
  return best;
}

/// Since 3.12, Python adds some of the rounding errors back at the end. The result must not depend on which.
Value sum(Interpreter& in, Values x) {
  Value total = x[1].unset() ? Value::integer(0) : x[1];
  if (total.string()) reject("sum cannot add strings");
  double errors[2] = {};  // The negative ones and the positive ones.
  auto settled = [&] {
    if (const Number* number = total.number())
      for (double error : errors)
        if (std::isfinite(number->real) && std::isfinite(error) && number->real + error != number->real)
          needs_python("this sum of floats, which depends on Python's version; add them with '+'");
    return total;
  };
  for (Value items = in.iterator(x[0]); auto item = in.next(items);) {
    Value before = type_name(*item) == "float" ? total : settled();
    total = in.binary(Operator::Add, before, *item);
    if (type_name(before) != "float" || !item->number()) continue;
    double a = before.number()->real, b = item->number()->as_double(), rounded = total.number()->real;
    double error = std::fabs(a) >= std::fabs(b) ? (a - rounded) + b : (b - rounded) + a;
    errors[error > 0] += error;
  }
  return settled();
}

template <bool wanted>
Value finds(Interpreter& in, Values x) {
  for (Value items = in_any_order(in, x[0]); auto item = in.next(items);)
    if (in.truth(*item) == wanted) return Value::boolean(wanted);
  return Value::boolean(!wanted);
}

template <typename T, typename... Base>
T parse(const std::string& text, Base... base) {
  T number = 0;
  bool has_plus = text.starts_with('+') && !text.starts_with("+-");
  auto [end, status] = std::from_chars(text.data() + has_plus, text.data() + text.size(), number, base...);
  if (status != std::errc() || end != text.data() + text.size() || text.ends_with(')'))
    needs_python("the number '", text, "'");
  return number;
}

Value to_integer(Interpreter&, Values x) {
  if (!x[1].unset()) {
    if (integer_of(x[1]) < 2 || integer_of(x[1]) > 36) needs_python("this base");
    return Value::integer(parse<int64_t>(text_of(x[0]), static_cast<int>(integer_of(x[1]))));
  }
  const Number* number = unboxed(x[0]).number();
  if (!number) return Value::integer(x[0].unset() ? 0 : parse<int64_t>(text_of(unboxed(x[0]))));
  if (!(std::fabs(number->real) < 0x1p127)) reject("cannot convert ", *number, " to an integer");
  return Value::integer(number->is_float() ? static_cast<frontend::Int128>(number->real) : number->integer);
}

Value to_float(Interpreter&, Values x) {
  if (unboxed(x[0]).number()) return Number::of_float(unboxed(x[0]).number()->as_double());
  return Number::of_float(x[0].unset() ? 0 : parse<double>(text_of(unboxed(x[0]))));
}

Value round(Interpreter& in, Values x) {
  if (is_given(x[1])) needs_python("rounding to digits");
  return call_native(in, "int",
                     {number_of(x[0]).is_float() ? Number::of_float(std::nearbyint(number_of(x[0]).real)) : x[0]});
}

Value length(Interpreter& in, Values x) {
  const Value& value = as<View>(x[0]) ? as<View>(x[0])->held[0] : x[0];
  if (as<List>(value) || as<Set>(value) || as<Dict>(value))
    return Value::integer(as<Thing>(value)->parts().size() / (as<Dict>(value) ? 2 : 1));
  if (value.object()) needs_python("the length of this ", type_name(value));
  return Value::integer(value.items() ? value.items()->size() : in.iterate(value).size());
}

Value range(Interpreter& in, Values x) {
  Arguments bounds;
  for (const Value& bound : x)
    if (!bound.unset()) bounds.positional.push_back(Value::integer(integer_of(bound)));
  Value items = in.call(frontend::find_builtin("python.range"), bounds);
  return in.spend(std::ssize(*items.items())), make<View>("range", items);
}

bool is_instance(Interpreter& in, const Value& value, const Value& kind) {
  if (kind.items())
    return std::ranges::any_of(in.iterate(kind), [&](const Value& one) { return is_instance(in, value, one); });
  std::string_view name = kind.builtin()      ? kind.builtin()->name
                          : as<Native>(kind)  ? as<Native>(kind)->entry.name
                          : as<Library>(kind) ? std::string_view(as<Library>(kind)->path)
                                              : "";
  name.remove_prefix(name.rfind('.') + 1);
  std::string type = type_name(value);
  auto answers = [&](const char* question) {
    return type == "dtype" && in.truth(in.call(in.attribute(value, question), {}));
  };
  if (name == "block_type") return answers("is_block");
  if (name == "pointer_type") return answers("is_ptr") && !answers("is_block");
  if (name == "TensorDescriptor" && (type == "array" || value.number() || value.is_none())) return false;
  if (!is_among(name,
                " Config IntEnum Tensor bool constexpr dict dtype float frozenset int list range set str tensor"
                " tensor_descriptor tuple ") ||
      (kind.builtin() && kind.builtin()->name == "range"))
    needs_python("this class");
  return name == type || (name == "int" && (type == "bool" || type == "IntEnum")) ||
         (name == "Tensor" && type == "array") || (name == "dict" && type == "arguments");
}

Value get_attribute(Interpreter& in, Values x) {
  return x[2].unset() ? in.attribute(x[0], text_of(x[1])) : in.find_attribute(x[0], text_of(x[1])).value_or(x[2]);
}

}  // namespace

constinit const NativeTable python_builtins = {
    {"abs", "x", [](auto& in, Values x) { return in.call(frontend::find_builtin("python.abs"), {{number_of(x[0])}}); }},
    {"all", "items", finds<false>},
    {"any", "items", finds<true>},
    {"bool", "x?", [](auto& in, Values x) { return Value::boolean(!x[0].unset() && in.truth(x[0])); }},
    {"divmod", "a b",
     [](auto& in, Values x) {
       Value a = number_of(x[0]), b = number_of(x[1]);
       return in.make_tuple({in.binary(Operator::FloorDiv, a, b), in.binary(Operator::Mod, a, b)});
     }},
    {"float", "x?", to_float},
    {"getattr", "object name default?", get_attribute},
    {"hasattr", "object name",
     [](auto& in, Values x) { return Value::boolean(in.find_attribute(x[0], text_of(x[1])).has_value()); }},
    {"int", "x? / base?", to_integer},
    {"isinstance", "x class", [](auto& in, Values x) { return Value::boolean(is_instance(in, x[0], x[1])); }},
    {"len", "items", length},
    {"max", "*items key? default?", extremum<Operator::Gt>},
    {"min", "*items key? default?", extremum<Operator::Lt>},
    {"pow", "/ base exp", [](auto& in, Values x) { return in.binary(Operator::Pow, x[0], x[1]); }},
    {"print", "*values **options", [](auto&, Values) { return Value(); }},
    {"range", "first second? step?", range},
    {"round", "/ number ndigits?", round},
    {"staticmethod", "function", [](auto&, Values x) { return x[0]; }},
    {"sum", "items / start?", sum},
};

std::optional<Value> find_python_builtin(std::string_view name) {
  if (is_among(name,
               " __import__ ascii bin bytearray bytes callable chr classmethod compile complex delattr dir eval exec"
               " globals hash hex id input issubclass iter locals memoryview next object oct open ord property setattr"
               " slice super type vars "))
    needs_python("the builtin '", name, "'");
  return find_native(name);
}

int64_t integer_of(const Value& value) {
  const Number* number = unboxed(known(value)).number();
  if (!number || number->is_float() || number->integer != static_cast<int64_t>(number->integer))
    reject("expected an integer of 64 bits, not this ", type_name(value));
  return static_cast<int64_t>(number->integer);
}

}  // namespace tegula::standalone
