// Python's builtins.

#include <algorithm>
#include <charconv>
#include <cmath>

#include "frontend/builtins/builtin.h"
#include "standalone/python/natives.h"

namespace tegula::standalone {
namespace {

using frontend::Number;

Value key_of(Interpreter& in, const Value& key, const Value& item) {
  return is_given(key) ? in.call(key, {{item}}) : item;
}

template <bool greatest>
Value extremum(Interpreter& in, Values x) {
  const std::vector<Value>& given = *x[0].items();
  std::vector<Value> items = given.size() != 1 ? given : is_given(x[1]) ? in.iterate(given[0]) : in.members(given[0]);
  if (items.empty() && x[2].unset()) reject("an empty sequence has no least or greatest item");
  Value best = x[2];
  std::optional<Value> best_key;
  for (const Value& item : items) {
    Value key = key_of(in, x[1], item);
    if (best_key && !(greatest ? in.less(*best_key, key) : in.less(key, *best_key))) continue;
    best = item;
    best_key = key;
  }
  return best;
}

Value sorted(Interpreter& in, Values x) {
  std::vector<Value> items = is_given(x[1]) ? in.iterate(x[0]) : in.members(x[0]);
  bool descends = is_given(x[2]) && in.truth(x[2]);
  std::vector<Value> keys;
  std::vector<size_t> order;
  for (const Value& item : items) {
    Value key = key_of(in, x[1], item);
    auto precedes = [&](size_t other) { return !(descends ? in.less(keys[other], key) : in.less(key, keys[other])); };
    order.insert(std::ranges::partition_point(order, precedes), keys.size());
    keys.push_back(key);
  }
  std::vector<Value> result;
  for (size_t index : order) result.push_back(items[index]);
  return make<List>(std::move(result));
}

std::vector<Value> zip(Interpreter& in, const Value& sequences) {
  std::vector<std::vector<Value>> columns;
  for (const Value& sequence : *sequences.items()) columns.push_back(in.iterate(sequence));
  std::vector<Value> rows;
  while (!columns.empty()) {
    std::vector<Value> row;
    for (const std::vector<Value>& column : columns) {
      if (rows.size() == column.size()) return rows;
      row.push_back(column[rows.size()]);
    }
    rows.push_back(in.make_tuple(std::move(row)));
  }
  return rows;
}

Value map(Interpreter& in, Values x) {
  std::vector<Value> items = zip(in, x[1]);
  for (Value& item : items) item = in.call(x[0], {*item.items()});
  return make<List>(std::move(items));
}

Value filter(Interpreter& in, Values x) {
  std::vector<Value> kept;
  for (const Value& item : in.iterate(x[1]))
    if (in.truth(key_of(in, x[0], item))) kept.push_back(item);
  return make<List>(std::move(kept));
}

Value enumerate(Interpreter& in, Values x) {
  frontend::Int128 next = x[1].unset() ? 0 : integer_of(x[1]);
  std::vector<Value> items = in.iterate(x[0]);
  for (Value& item : items) item = in.make_tuple({Value::integer(next++), item});
  return make<List>(std::move(items));
}

template <bool wanted>
bool finds(Interpreter& in, const Value& items) {
  return std::ranges::any_of(in.members(items), [&](const Value& item) { return in.truth(item) == wanted; });
}

Value to_integer(Interpreter&, Values x) {
  if (x[0].unset()) return Value::integer(0);
  if (const Number* number = x[0].number()) {
    if (!(std::fabs(number->real) < 0x1p127)) reject("cannot convert ", *number, " to an integer");
    return Value::integer(number->is_float() ? static_cast<frontend::Int128>(number->real) : number->integer);
  }
  const std::string& text = text_of(x[0]);
  int64_t base = x[1].unset() ? 10 : integer_of(x[1]);
  int64_t integer = 0;
  const char* last = text.data() + text.size();
  if (base >= 2 && base <= 36)
    if (auto [end, status] = std::from_chars(text.data(), last, integer, static_cast<int>(base));
        status == std::errc() && end == last)
      return Value::integer(integer);
  needs_python("the integer '", text, "'");
}

Value to_float(Interpreter&, Values x) {
  if (x[0].unset() || x[0].number()) return Number::of_float(x[0].unset() ? 0 : x[0].number()->as_double());
  const std::string& text = text_of(x[0]);
  double real = 0;
  auto [end, status] = std::from_chars(text.data() + text.starts_with('+'), text.data() + text.size(), real);
  if (status != std::errc() || end != text.data() + text.size()) needs_python("the number '", text, "'");
  return Number::of_float(real);
}

Value round(Interpreter& in, Values x) {
  if (is_given(x[1]) || !x[0].number()) needs_python("this rounding");
  Value nearest[] = {x[0].number()->is_float() ? Number::of_float(std::nearbyint(x[0].number()->real)) : x[0], {}};
  return to_integer(in, nearest);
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
  if (name.empty()) needs_python("this class");
  if (name == "constexpr") return value.number() || value.string();
  if (name == "pointer_type") return value.type() && value.type()->dtype.is_pointer() && value.type()->shape.empty();
  if (name == "block_type") return value.type() && !value.type()->shape.empty() && !value.type()->is_block_pointer;
  if (name == "TensorDescriptor" && type != "array" && !value.number() && !value.is_none()) needs_python("descriptors");
  return name == type || (name == "int" && type == "bool") || (name == "Tensor" && type == "array");
}

Value get_attribute(Interpreter& in, Values x) {
  if (x[2].unset()) return in.attribute(x[0], text_of(x[1]));
  return in.find_attribute(x[0], text_of(x[1])).value_or(x[2]);
}

std::vector<Value> items_if_given(Interpreter& in, const Value& value) {
  return value.unset() ? std::vector<Value>() : in.iterate(value);
}

constexpr NativeEntry entries[] = {
    {"abs", "x", [](Interpreter& in, Values x) { return in.call(frontend::find_builtin("python.abs"), {{x[0]}}); }},
    {"all", "items", [](Interpreter& in, Values x) { return Value::boolean(!finds<false>(in, x[0])); }},
    {"any", "items", [](Interpreter& in, Values x) { return Value::boolean(finds<true>(in, x[0])); }},
    {"bool", "x?", [](Interpreter& in, Values x) { return Value::boolean(!x[0].unset() && in.truth(x[0])); }},
    {"dict", "*pairs **entries",
     [](Interpreter& in, Values x) {
       Value dict = make<Dict>();
       for (const Value& pairs : *x[0].items()) merge_into(in, dict, pairs);
       merge_into(in, dict, x[1]);
       return dict;
     }},
    {"divmod", "a b",
     [](Interpreter& in, Values x) {
       return in.make_tuple({in.binary(Operator::FloorDiv, x[0], x[1]), in.binary(Operator::Mod, x[0], x[1])});
     }},
    {"enumerate", "items start?", enumerate},
    {"filter", "function items", filter},
    {"float", "x?", to_float},
    {"frozenset", "items", [](Interpreter& in, Values x) { return in.make_set(in.members(x[0])); }},
    {"getattr", "object name default?", get_attribute},
    {"hasattr", "object name",
     [](Interpreter& in, Values x) { return Value::boolean(in.find_attribute(x[0], text_of(x[1])).has_value()); }},
    {"int", "x? base?", to_integer},
    {"isinstance", "x class", [](Interpreter& in, Values x) { return Value::boolean(is_instance(in, x[0], x[1])); }},
    {"len", "items", [](Interpreter& in, Values x) { return Value::integer(in.members(x[0]).size()); }},
    {"list", "items?", [](Interpreter& in, Values x) { return make<List>(items_if_given(in, x[0])); }},
    {"map", "function *sequences", map},
    {"max", "*items key? default?", extremum<true>},
    {"min", "*items key? default?", extremum<false>},
    {"pow", "base exp", [](Interpreter& in, Values x) { return in.binary(Operator::Pow, x[0], x[1]); }},
    {"print", "*values **options", [](Interpreter&, Values) { return Value(); }},
    {"range", "*bounds",
     [](Interpreter& in, Values x) { return in.call(frontend::find_builtin("python.range"), {*x[0].items()}); }},
    {"reversed", "items",
     [](Interpreter& in, Values x) {
       std::vector<Value> items = in.iterate(x[0]);
       return make<List>(std::vector(items.rbegin(), items.rend()));
     }},
    {"round", "number ndigits?", round},
    {"set", "items?",
     [](Interpreter& in, Values x) { return x[0].unset() ? make<Set>() : in.make_set(in.members(x[0])); }},
    {"sorted", "items key? reverse?", sorted},
    {"staticmethod", "function", [](Interpreter&, Values x) { return x[0]; }},
    {"sum", "items start?",
     [](Interpreter& in, Values x) {
       Value total = x[1].unset() ? Value::integer(0) : x[1];
       for (const Value& item : in.iterate(x[0])) total = in.binary(Operator::Add, total, item);
       return total;
     }},
    {"tuple", "items?", [](Interpreter& in, Values x) { return in.make_tuple(items_if_given(in, x[0])); }},
    {"zip", "*sequences strict?", [](Interpreter& in, Values x) { return make<List>(zip(in, x[0])); }},
};

}  // namespace

std::span<const NativeEntry> python_builtins() { return entries; }

std::optional<Value> find_python_builtin(std::string_view name) {
  constexpr std::string_view others =
      " __import__ ascii bin bytearray bytes callable chr classmethod compile complex delattr dir eval exec globals "
      "hash"
      " hex id input issubclass iter locals memoryview next object oct open ord property setattr slice super type "
      "vars ";
  std::optional<Value> found = find_native(name);
  if (!found && others.find(concat(" ", name, " ")) != std::string_view::npos) needs_python("the builtin '", name, "'");
  return found;
}

int64_t integer_of(const Value& value) {
  const Number* number = known(value).number();
  if (!number || number->is_float() || number->integer != static_cast<int64_t>(number->integer))
    reject("expected an integer, not this ", type_name(value));
  return static_cast<int64_t>(number->integer);
}

}  // namespace tegula::standalone
