// Operators and subscripts. Those on numbers and tuples are the evaluator's, which comes back here for the rest.

#include <algorithm>

#include "standalone/python/natives.h"
#include "support/limits.h"

namespace tegula::standalone {
namespace {

using frontend::Compound;

/// A list as the evaluator's, which holds the very same items.
Value flattened(Interpreter& interpreter, const Value& value) {
  return as<List>(value) ? Compound{Compound::Kind::List, interpreter.iterate(value)} : value;
}

Value listed(const Value& value) {
  return compound_of(value, Compound::Kind::List) ? make<List>(*value.items()) : value;
}

const std::vector<Value>* sequence_of(const Value& value) {
  return as<List>(value) ? &as<List>(value)->parts() : value.items();
}

size_t position_in(const std::vector<Value>& items, const Value& index) {
  int64_t position = integer_of(index);
  auto length = static_cast<int64_t>(items.size());
  if (position < -length || position >= length) reject("index ", position, " is out of range for ", length, " items");
  return position < 0 ? position + length : position;
}

size_t position_in(Interpreter& interpreter, Dict& dict, const Value& key) {
  size_t place = 0;
  while (place < dict.parts().size() && !interpreter.equal(dict.parts()[place], key)) place += 2;
  interpreter.spend(static_cast<int64_t>(place / 64));
  return place;
}

bool contains(Interpreter& interpreter, const Value& owner, const Value& item) {
  if (owner.string()) return owner.string()->find(text_of(item)) != std::string::npos;
  if (as<Dict>(owner) || as<LaunchArguments>(owner)) return interpreter.find_item(owner, item).has_value();
  return std::ranges::any_of(interpreter.members(owner), [&](const Value& x) { return interpreter.equal(x, item); });
}

void check_nesting(Interpreter& interpreter, const Value& value, int depth) {
  if (depth > limits::sequence_nesting) reject("this is nested over ", limits::sequence_nesting, " deep");
  if (!value.compound()) return;
  interpreter.spend(static_cast<int64_t>(value.compound()->items.size()));
  for (const Value& item : value.compound()->items) check_nesting(interpreter, item, depth + 1);
}

}  // namespace

Value Interpreter::binary(Operator op, const Value& lhs, const Value& rhs) {
  using enum Operator;
  if (op == Is || op == IsNot) {
    bool same = as<Library>(lhs) && as<Library>(rhs) ? equal(lhs, rhs) : identical(lhs, rhs);
    return Value::boolean(same == (op == Is));
  }
  if (lhs.tensor() || rhs.tensor()) reject("only a jit function can compute with tensors");
  if (lhs.number() && rhs.number())
    if (std::optional<frontend::Number> result = compute(op, *lhs.number(), *rhs.number())) return *result;
  if (op == Eq || op == Ne) return Value::boolean(equal(lhs, rhs) == (op == Eq));
  if (op == In || op == NotIn) return Value::boolean(contains(*this, rhs, lhs) == (op == In));
  if (op == Lt || op == Ge) return Value::boolean(less(lhs, rhs) == (op == Lt));
  if (op == Gt || op == Le) return Value::boolean(less(rhs, lhs) == (op == Gt));
  if (op == Or && as<Dict>(lhs) && as<Dict>(rhs)) {
    Value merged = make<Dict>();
    for (const Value& side : {lhs, rhs}) merge_into(*this, merged, side);
    return merged;
  }
  bool repeats = op == Mul && (lhs.number() || rhs.number());
  if (repeats ? lhs.string() || rhs.string() : op == Add && lhs.string() && rhs.string()) {
    Value parts = repeats ? binary(op, Value::tuple(std::vector{lhs.string() ? lhs : rhs}), lhs.string() ? rhs : lhs)
                          : Value::tuple(std::vector{lhs, rhs});
    return call(attribute(Value::string(""), "join"), {{parts}});
  }
  if (repeats ? sequence_of(lhs) || sequence_of(rhs) : op == Add && sequence_of(lhs) && sequence_of(rhs)) {
    Value result = evaluator->binary(op, flattened(*this, lhs), flattened(*this, rhs));
    spend(static_cast<int64_t>(result.items()->size()));
    return listed(result);
  }
  needs_python("'", spelling(op), "' on a ", type_name(lhs), " and a ", type_name(rhs));
}

bool Interpreter::equal(const Value& a, const Value& b) {
  if (a.number() && b.number()) return compute(Operator::Eq, *a.number(), *b.number())->truth();
  if (!a.object() && !b.object() && !a.items()) return identical(a, b);
  spend();
  if (a.object() && identical(a, b)) return true;
  if (as<Library>(a) && as<Library>(b) && as<Library>(a)->path == as<Library>(b)->path) return true;
  if (type_name(a) != type_name(b)) return false;
  if (sequence_of(a) && sequence_of(b))
    return std::ranges::equal(iterate(a), iterate(b), [&](const Value& x, const Value& y) { return equal(x, y); });
  if (as<Dict>(a) || as<Set>(a)) {
    std::vector<Value> keys = members(a);
    return keys.size() == members(b).size() && std::ranges::all_of(keys, [&](const Value& key) {
             return contains(*this, b, key) && (as<Set>(a) || equal(subscript(a, key), subscript(b, key)));
           });
  }
  if (as<Record>(a) && type_name(a) != "class") needs_python("whether two of these are equal");
  return false;
}

bool Interpreter::less(const Value& a, const Value& b) {
  spend();
  if (a.number() && b.number()) return compute(Operator::Lt, *a.number(), *b.number())->truth();
  if (a.string() && b.string()) return *a.string() < *b.string();
  if (!sequence_of(a) || !sequence_of(b)) reject("a ", type_name(a), " and a ", type_name(b), " have no order");
  std::vector<Value> left = iterate(a);
  std::vector<Value> right = iterate(b);
  auto [x, y] = std::ranges::mismatch(left, right, [&](const Value& p, const Value& q) { return equal(p, q); });
  return y != right.end() && (x == left.end() || less(*x, *y));
}

bool Interpreter::truth(const Value& value) {
  if (as<List>(value) || as<Dict>(value) || as<Set>(value)) return !as<Thing>(value)->parts().empty();
  if (type_name(value) == "array") needs_python("the contents of an array");
  return value.object() || evaluator->truth(known(value));
}

std::vector<Value> Interpreter::members(const Value& value) {
  if (!as<Set>(value)) return iterate(value);
  spend(static_cast<int64_t>(as<Set>(value)->parts().size()));
  return as<Set>(value)->parts();
}

std::vector<Value> Interpreter::iterate(const Value& value) {
  std::vector<Value> items;
  if (const std::vector<Value>* sequence = sequence_of(known(value))) {
    items = *sequence;
  } else if (Dict* dict = as<Dict>(value)) {
    for (size_t i = 0; i < dict->parts().size(); i += 2) items.push_back(dict->parts()[i]);
  } else if (value.object()) {
    needs_python(as<Set>(value) ? "the order of the items of a " : "the items of this ", type_name(value));
  } else {
    items = value.string() ? characters_of(*value.string()) : evaluator->iterate(value);
  }
  spend(static_cast<int64_t>(items.size()));
  return items;
}

std::optional<Value> Interpreter::find_item(const Value& owner, const Value& key) {
  if (const LaunchArguments* arguments = as<LaunchArguments>(owner)) {
    if (!arguments->lookup) needs_python("the arguments of an earlier launch");
    std::optional<Value> found = key.string() ? (*arguments->lookup)(*key.string()) : std::nullopt;
    return found ? std::optional(thawed(*found)) : std::nullopt;
  }
  Dict& dict = *as<Dict>(owner);
  size_t place = position_in(*this, dict, key);
  return place < dict.parts().size() ? std::optional(dict.parts()[place + 1]) : std::nullopt;
}

Value Interpreter::subscript(const Value& owner, const Value& index) {
  if (as<Dict>(owner) || as<LaunchArguments>(owner)) {
    std::optional<Value> found = find_item(owner, index);
    if (!found) reject("KeyError: ", to_source(*this, index));
    return *found;
  }
  if (owner.string()) {
    Value part = subscript(Value::tuple(iterate(owner)), index);
    return part.string() ? part : call(attribute(Value::string(""), "join"), {{part}});
  }
  const std::vector<Value>* sequence = sequence_of(owner);
  if (!sequence) needs_python(as<Decorated>(owner) ? "a launch" : "an item of this " + type_name(owner));
  if (!compound_of(index, Compound::Kind::Slice)) return (*sequence)[position_in(*sequence, index)];
  spend(static_cast<int64_t>(sequence->size()));
  return listed(evaluator->subscript(flattened(*this, owner), index));
}

void Interpreter::set_item(const Value& owner, const Value& index, Value value) {
  if (Dict* dict = as<Dict>(owner)) {
    size_t place = position_in(*this, *dict, index);
    if (place == dict->parts().size()) dict->parts().insert(dict->parts().end(), {index, Value()});
    dict->parts()[place + 1] = std::move(value);
    return;
  }
  List* list = as<List>(owner);
  if (!list || !index.number()) needs_python("this change of a ", type_name(owner));
  list->parts()[position_in(list->parts(), index)] = std::move(value);
}

Value Interpreter::make_tuple(std::vector<Value> items) {
  Value tuple = Value::tuple(std::move(items));
  check_nesting(*this, tuple, 0);
  return tuple;
}

Value Interpreter::make_set(const std::vector<Value>& items) {
  Value set = make<Set>();
  for (const Value& item : items)
    if (!contains(*this, set, item)) as<Set>(set)->parts().push_back(item);
  return set;
}

Value Interpreter::frozen(const Value& value, int depth) {
  if (!sequence_of(known(value))) return value;
  if (depth > limits::sequence_nesting) reject("this constant is nested too deeply");
  Compound copy{value.items() ? value.compound()->kind : Compound::Kind::List, iterate(value)};
  for (Value& item : copy.items) item = frozen(item, depth + 1);
  return copy;
}

Value Interpreter::thawed(const Value& value) {
  if (compound_of(value, Compound::Kind::Range)) return Value::tuple(iterate(value));
  if (!value.items()) return evaluator->folded(value);
  Compound copy{value.compound()->kind, iterate(value)};
  for (Value& item : copy.items) item = thawed(item);
  return listed(copy);
}

}  // namespace tegula::standalone
