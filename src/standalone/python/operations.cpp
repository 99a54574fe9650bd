// Operators and subscripts. Those on numbers and tuples are the evaluator's, which comes back here for the rest.

#include <algorithm>
#include <cmath>

#include "standalone/python/interpreter.h"
#include "support/limits.h"

namespace tegula::standalone {
namespace {

using frontend::Compound;

/// A list as the evaluator's, which holds the very same items.
Value flattened(const Value& value) {
  return as<List>(value) ? Compound{Compound::Kind::List, as<List>(value)->parts()} : value;
}

Value listed(const Value& value) {
  return compound_of(value, Compound::Kind::List) ? make<List>(*value.items()) : value;
}

Value joined(Interpreter& in, const Value& texts) { return call_native(in, "str.join", {Value::string(""), texts}); }

size_t position_in(const std::vector<Value>& items, const Value& index) {
  int64_t position = integer_of(index), length = std::ssize(items);
  if (position < -length || position >= length) reject("index ", position, " is out of range for ", length, " items");
  return position < 0 ? position + length : position;
}

/// In a dict or a set. Past the end if it is not there.
size_t position_in(Interpreter& in, Thing& table, const Value& key) {
  if (!in.is_hashable(key)) needs_python("the hash of this ", type_name(key));
  size_t place = 0, stride = table.type == "dict" ? 2 : 1;
  while (place < table.parts().size() && !in.equal(table.held[place], key)) place += stride;
  in.spend(static_cast<int64_t>(place / 64));
  return place;
}

bool contains(Interpreter& in, const Value& owner, const Value& item) {
  if (owner.string()) return owner.string()->find(text_of(item)) != std::string::npos;
  if (is_a(owner, "dict_keys")) return contains(in, as<View>(owner)->held[0], item);
  if (is_a(owner, "dict_items") && !in.is_hashable(item)) needs_python("the hash of this item");
  if (as<Dict>(owner) || as<LaunchArguments>(owner)) return in.find_item(owner, item).has_value();
  if (Set* set = as<Set>(owner)) return position_in(in, *set, item) < set->held.size();
  for (Value items = in_any_order(in, unwrapped(owner)); auto each = in.next(items);)
    if (in.equal(*each, item)) return true;
  return false;
}

/// Python may or may not make one object of two equal numbers, strings or tuples.
bool is_same_object(Interpreter& in, const Value& a, const Value& b) {
  if (is_a(a, "dtype") || is_a(b, "dtype"))
    return type_name(a).ends_with("dtype") && !is_a(b, "constexpr") && in.equal(a, b);
  if (!identical(a, b) && !(is_a(a, "IntEnum") && is_a(b, "IntEnum") && in.equal(a, b))) return false;
  bool is_shared = a.number() ? !a.number()->is_float() && a.number()->integer >= -5 && a.number()->integer <= 256
                              : !a.string() && !a.compound() && !(a.type() && a.type()->dtype.is_pointer());
  if (is_shared && identical(a, b)) return true;
  needs_python("whether this ", type_name(a), " is the other or only equal to it; compare them with '=='");
}

/// What a `constexpr` hands to an operator.
Value operand_of(Interpreter& in, const Value& value) {
  if (!sequence_of(value)) return unwrapped(value);
  std::vector<Value> items = in.iterate(value);
  for (Value& item : items) item = operand_of(in, item);
  return as<List>(value) ? make<List>(items) : Value::tuple(items);
}

}  // namespace

Value Interpreter::binary(Operator op, const Value& lhs, const Value& rhs) {
  using enum Operator;
  spend(0);
  if (op == Is || op == IsNot) return Value::boolean(is_same_object(*this, lhs, rhs) == (op == Is));
  if (lhs.tensor() || rhs.tensor()) reject("only a jit function can compute with tensors");
  if (op == In || op == NotIn) return Value::boolean(contains(*this, rhs, lhs) == (op == In));
  bool equates = op == Eq || op == Ne;
  if (is_a(lhs, "constexpr") || (is_a(rhs, "constexpr") && !(equates && (lhs.type() || is_a(lhs, "Config")))))
    return make<Boxed>("constexpr", unwrapped(binary(op, operand_of(*this, lhs), operand_of(*this, rhs))));
  const Value &a = unboxed(lhs), &b = unboxed(rhs);
  if (a.number() && b.number())
    if (std::optional<Number> result = compute(op, *a.number(), *b.number())) return *result;
  if ((is_a(a, "array") && !b.is_none()) || (is_a(b, "array") && !a.is_none()))
    needs_python("the contents of an array");
  if (equates) return Value::boolean(equal(lhs, rhs) == (op == Eq));
  bool are_alike = type_name(a) == type_name(b);
  if (is_comparison(op) && are_alike && a.string())
    return binary(op, Value::integer(a.string()->compare(*b.string())), Value::integer(0));
  if (is_comparison(op) && are_alike && sequence_of(a)) {
    const std::vector<Value>&left = *sequence_of(a), &right = *sequence_of(b);
    auto [x, y] = std::ranges::mismatch(left, right, [&](const Value& p, const Value& q) { return equal(p, q); });
    if (x != left.end() && y != right.end()) return binary(op, *x, *y);
    return binary(op, Value::integer(left.size()), Value::integer(right.size()));
  }
  if (op == Or && are_alike && as<Dict>(a)) {
    Value merged = make<Dict>(as<Dict>(a)->parts());
    return call_native(*this, "dict.update", {merged, b}), merged;
  }
  if (op == Mul && a.number() && (b.string() || sequence_of(b))) return binary(op, b, a);
  if (!(op == Mul ? b.number() != nullptr : op == Add && are_alike) || !(a.string() || sequence_of(a)))
    needs_python("'", spelling(op), "' on a ", type_name(a), " and a ", type_name(b));
  if (a.string()) return joined(*this, op == Mul ? binary(op, make_tuple({a}), b) : make_tuple({a, b}));
  Value result = evaluator->binary(op, flattened(a), flattened(b));
  return spend(std::ssize(*result.items())), listed(result);
}

bool Interpreter::equal(const Value& a, const Value& b) {
  if (a.number() && b.number()) {
    if (std::isnan(a.number()->real) && std::isnan(b.number()->real)) needs_python("whether two NaNs are one object");
    return compute(Operator::Eq, *a.number(), *b.number())->truth();
  }
  if (a.tensor() || b.tensor()) reject("only a jit function can compute with tensors");
  if (!a.object() && !b.object() && !a.items()) return identical(a, b);
  spend();
  if (a.object() && identical(a, b)) return true;
  // An array's dtype is PyTorch's and the language's alike.
  if (const Value &x = unwrapped(a), &y = unwrapped(b); is_a(x, "torch.dtype") || is_a(y, "torch.dtype"))
    return as<Boxed>(x) && as<Boxed>(y) && identical(as<Boxed>(x)->held[0], as<Boxed>(y)->held[0]);
  if (as<Boxed>(a) || as<Boxed>(b)) return equal(unboxed(a), unboxed(b));
  if (sequence_of(a) && type_name(a) == type_name(b))
    return std::ranges::equal(*sequence_of(a), *sequence_of(b),
                              [&](const Value& x, const Value& y) { return equal(x, y); });
  if ((as<Dict>(a) && as<Dict>(b)) || (as<Set>(a) && as<Set>(b)))
    return as<Thing>(a)->parts().size() == as<Thing>(b)->parts().size() &&
           std::ranges::all_of(iterate(in_any_order(*this, a)), [&](const Value& key) {
             return contains(*this, b, key) && (as<Set>(a) || equal(subscript(a, key), subscript(b, key)));
           });
  auto has_own_rule = [](const Value& x) {
    return as<View>(x) || as<Library>(x) || (as<Native>(x) && !as<Native>(x)->held.empty()) ||
           is_among(type_name(x), " Config arguments target ");
  };
  if (a.object() && b.object() && (has_own_rule(a) || has_own_rule(b))) needs_python("whether these two are equal");
  return false;
}

bool Interpreter::truth(const Value& given) {
  const Value& value = unboxed(known(given));
  if (as<View>(value)) return truth(as<View>(value)->held[0]);
  if (as<List>(value) || as<Dict>(value) || as<Set>(value)) return !as<Thing>(value)->parts().empty();
  if (is_a(value, "array")) needs_python("the contents of an array");
  return value.object() || evaluator->truth(value);
}

bool Interpreter::is_hashable(const Value& key) {
  spend();
  if (unboxed(key).items()) return std::ranges::all_of(*unboxed(key).items(), [&](auto& x) { return is_hashable(x); });
  return !is_among(type_name(unboxed(key)), " Config arguments dict dict_items dict_keys list object set target ");
}

std::optional<Value> Interpreter::find_item(const Value& owner, const Value& key) {
  if (const LaunchArguments* arguments = as<LaunchArguments>(owner)) {
    if (!arguments->lookup) needs_python("the arguments of an earlier launch");
    std::optional<Value> found = (*arguments->lookup)(text_of(unwrapped(key)));
    return found ? std::optional(thawed(*found)) : std::nullopt;
  }
  Dict& dict = *as<Dict>(owner);
  if (&dict == modules.environment.object()) text_of(key);
  size_t place = position_in(*this, dict, key);
  return place < dict.held.size() ? std::optional(dict.held[place + 1]) : std::nullopt;
}

Value Interpreter::subscript(const Value& owner, const Value& index) {
  if (is_a(owner, "constexpr")) return subscript(unwrapped(owner), operand_of(*this, index));
  if (as<Dict>(owner) || as<LaunchArguments>(owner)) {
    if (std::optional<Value> found = find_item(owner, index)) return *found;
    reject("KeyError: ", describe(*this, index));
  }
  if (owner.string() || is_a(owner, "range")) {
    Value part = subscript(owner.string() ? Value::tuple(iterate(owner)) : as<View>(owner)->held[0], index);
    if (!part.items()) return part;
    return owner.string() ? joined(*this, part) : make<View>("range", part);
  }
  const std::vector<Value>* sequence = sequence_of(owner);
  if (!sequence) needs_python(as<Decorated>(owner) ? "a launch" : "an item of this " + type_name(owner));
  if (!compound_of(index, Compound::Kind::Slice)) return (*sequence)[position_in(*sequence, index)];
  spend(std::ssize(*sequence));
  Compound slice = *index.compound();
  for (Value& bound : slice.items) bound = bound.is_none() ? bound : Value::integer(integer_of(bound));
  return listed(evaluator->subscript(flattened(owner), slice));
}

void Interpreter::set_item(const Value& owner, const Value& index, std::optional<Value> value) {
  if (List* list = as<List>(owner)) return void(list->held[position_in(list->parts(), index)] = std::move(*value));
  Dict* dict = as<Dict>(owner);
  if (!dict) needs_python("this change of a ", type_name(owner));
  if (dict == modules.environment.object()) text_of(index), text_of(value.value_or(index)), modules.catch_up();
  auto place = dict->held.begin() + static_cast<ptrdiff_t>(position_in(*this, *dict, index));
  if (value && place != dict->held.end()) return void(place[1] = std::move(*value));
  value ? dict->held.insert(place, {index, *value}) : dict->held.erase(place, place + 2);
  ++dict->edits;
}

Value Interpreter::make_tuple(std::vector<Value> items) {
  Value tuple = Value::tuple(std::move(items));
  return evaluator->spend_on(tuple), tuple;
}

Value Interpreter::frozen(const Value& given, int depth) {
  const Value& value = unboxed(known(given));
  if (!sequence_of(value)) return value;
  if (depth > limits::sequence_nesting) reject("this constant is nested too deeply");
  Compound copy{value.items() ? value.compound()->kind : Compound::Kind::List, iterate(value)};
  for (Value& item : copy.items) item = frozen(item, depth + 1);
  return copy;
}

Value Interpreter::thawed(const Value& value) {
  if (compound_of(value, Compound::Kind::Range)) return Value::tuple(evaluator->iterate(value));
  if (!value.items()) return evaluator->folded(value);
  Compound copy{value.compound()->kind, iterate(value)};
  for (Value& item : copy.items) item = thawed(item);
  return listed(copy);
}

}  // namespace tegula::standalone
