// Operators and conversions on any value: Python's meaning for constants, the builder's for tensors.

#include <algorithm>

#include "frontend/builtins/call.h"
#include "frontend/evaluator.h"
#include "support/limits.h"

namespace tegula::frontend {
namespace {

/// Python's `is`.
bool is_one_thing(Evaluator& evaluator, const Value& a, const Value& b) {
  if (a.object() && b.object()) evaluator.host.note_comparison(*a.object(), *b.object());
  return identical(a, b);
}

bool equal(Evaluator& evaluator, const Value& a, const Value& b) {
  return is_one_thing(evaluator, a, b) || evaluator.truth(evaluator.binary(Operator::Eq, a, b));
}

void make_room(Evaluator& evaluator, Int128 length) {
  if (length > limits::sequence_length) reject("a sequence cannot have over ", limits::sequence_length, " items");
  evaluator.spend(static_cast<int64_t>(length) / Evaluator::copies_per_step);
}

std::optional<Value> sequence_operation(Evaluator& evaluator, Operator op, const Value& lhs, const Value& rhs) {
  const std::vector<Value>* left = lhs.items();
  const std::vector<Value>* right = rhs.items();
  auto same = [&](const Value& a, const Value& b) { return equal(evaluator, a, b); };
  if (right && (op == Operator::In || op == Operator::NotIn)) {
    bool found = std::ranges::any_of(*right, [&](const Value& item) { return same(lhs, item); });
    return Value::boolean(found == (op == Operator::In));
  }
  if (left && right && (op == Operator::Eq || op == Operator::Ne))
    return Value::boolean(std::ranges::equal(*left, *right, same) == (op == Operator::Eq));
  if (left && right && op == Operator::Add) {
    make_room(evaluator, left->size() + right->size());
    Compound joined{lhs.compound()->kind, *left};
    joined.items.insert(joined.items.end(), right->begin(), right->end());
    return joined;
  }
  if (op != Operator::Mul || (!left && !right)) return std::nullopt;
  const Compound& unit = *(left ? lhs : rhs).compound();
  int64_t times = Given(evaluator, "count", left ? rhs : lhs).integer();
  if (unit.items.empty() || times < 0) times = 0;
  make_room(evaluator, Int128{times} * unit.items.size());
  Compound repeated{unit.kind};
  for (; times > 0; --times) repeated.items.insert(repeated.items.end(), unit.items.begin(), unit.items.end());
  return repeated;
}

/// The special method by which an aggregate defines an operator.
std::string_view method_of(Operator op) {
  constexpr std::string_view names[] = {"add", "sub",    "mul",    "matmul", "truediv", "floordiv", "mod",
                                        "pow", "lshift", "rshift", "and",    "or",      "xor",      "eq",
                                        "ne",  "lt",     "le",     "gt",     "ge",      "",         "",
                                        "",    "",       "neg",    "pos",    "invert",  ""};
  return names[static_cast<int>(op)];
}

std::optional<Value> call_special(Evaluator& evaluator, const Value& self, std::string_view name,
                                  std::vector<Value> arguments) {
  if (!compound_of(self, Compound::Kind::Record)) return std::nullopt;
  std::optional<Value> method = evaluator.find_attribute(self, concat("__", name, "__"));
  return method ? std::optional(evaluator.call(*method, {std::move(arguments)})) : std::nullopt;
}

}  // namespace

Value Evaluator::binary(Operator op, const Value& lhs, const Value& rhs) {
  if (op == Operator::Is || op == Operator::IsNot)
    return Value::boolean(is_one_thing(*this, lhs, rhs) == (op == Operator::Is));
  if (lhs.operand() && rhs.operand()) {
    Value a = op == Operator::Pow ? folded(lhs) : lhs;
    Value b = op == Operator::Pow ? folded(rhs) : rhs;
    if (a.tensor() || b.tensor())
      return op == Operator::Pow ? power(*this, *lhs.operand(), *rhs.operand())
                                 : builder.binary(op, *a.operand(), *b.operand());
    if (std::optional<Number> result = compute(op, *a.number(), *b.number())) return *result;
  }
  if (auto result = sequence_operation(*this, op, lhs, rhs)) return *result;
  if (auto result = call_special(*this, lhs, method_of(op), {rhs})) return *result;
  if (auto result = call_special(*this, rhs, concat("r", method_of(op)), {lhs})) return *result;
  bool foreign = lhs.object() || rhs.object();
  if (!foreign && (op == Operator::Eq || op == Operator::Ne))
    return Value::boolean(identical(lhs, rhs) == (op == Operator::Eq));
  Value operands[] = {folded(lhs), folded(rhs)};
  if (operands[0].tensor() || operands[1].tensor() || (!foreign && (lhs.is_none() || rhs.is_none())))
    reject("'", spelling(op), "' is not defined on ", describe(lhs), " and ", describe(rhs));
  return host.apply(*this, op, operands);
}

Value Evaluator::unary(Operator op, const Value& operand) {
  if (operand.tensor()) return builder.unary(op, *operand.tensor());
  if (op == Operator::Not) return Value::boolean(!truth(operand));
  if (operand.number())
    if (std::optional<Number> result = compute(op, *operand.number())) return *result;
  if (auto result = call_special(*this, operand, method_of(op), {})) return *result;
  return host.apply(*this, op, {&operand, 1});
}

Value Evaluator::folded(const Value& value) const {
  std::optional<Number> known = value.tensor() ? builder.known_value(*value.tensor()) : std::nullopt;
  return known ? *known : value;
}

Value Evaluator::materialized(const Value& value) {
  if (value.number()) return builder.tensor(*value.number());
  if (!value.items()) return value;
  Compound sequence = *value.compound();
  for (Value& item : sequence.items) item = materialized(item);
  return sequence;
}

bool Evaluator::truth(const Value& given) {
  Value value = folded(given);
  if (value.tensor()) reject("this must be known at compile time, but is the run-time value ", describe(value));
  if (value.number()) return value.number()->truth();
  if (value.string()) return !value.string()->empty();
  if (value.items()) return !value.items()->empty();
  if (compound_of(value, Compound::Kind::Range)) return !iterate(value).empty();
  if (value.object()) return !truth(host.apply(*this, Operator::Not, {&value, 1}));
  return !value.is_none();
}

std::vector<Value> Evaluator::iterate(const Value& value) {
  if (value.items()) return *value.items();
  if (value.object() || value.string()) return iterate(host.call(*this, *host.builtin("tuple"), {{value}}));
  if (!compound_of(value, Compound::Kind::Range) && !compound_of(value, Compound::Kind::StaticRange))
    reject("expected a tuple, a list or a range, not ", describe(value));
  auto part = [&](size_t index, std::string_view name) {
    return Given(*this, name, value.compound()->items[index]).integer();
  };
  int64_t first = part(0, "start");
  int64_t step = part(2, "step");
  int64_t count = steps_between(first, part(1, "end"), step);
  if (count > limits::sequence_length) reject(count, " iterations are too many to unroll; loop over range() instead");
  make_room(*this, count);
  std::vector<Value> items;
  for (int64_t i = 0; i < count; ++i) items.push_back(Value::integer(first + Int128{i} * step));
  return items;
}

std::string Evaluator::to_text(const Value& value) {
  if (value.string()) return *value.string();
  if (value.number()) return concat(*value.number());
  if (value.tensor()) return builder.describe(*value.tensor());
  if (value.builtin()) return value.builtin()->display_name();
  if (value.object()) return to_text(call("str", {value}));
  if (const TensorType* type = value.type())
    return concat(type->dtype, type->shape.empty() ? "" : frontend::describe(type->shape));
  const Compound* compound = value.compound();
  if (!compound) return value.is_none() ? "None" : "...";
  if (!value.items()) {
    constexpr std::string_view names[] = {"an aggregate",        "a slice",   "a range",
                                          "a static range",      "a method",  "a block pointer",
                                          "a tensor descriptor", "a function"};
    return std::string(names[static_cast<int>(compound->kind) - static_cast<int>(Compound::Kind::Record)]);
  }
  std::vector<std::string> items;
  for (const Value& item : compound->items) items.push_back(item.string() ? describe(item) : to_text(item));
  if (compound->kind == Compound::Kind::List) return concat("[", join(items, ", "), "]");
  return concat("(", join(items, ", "), items.size() == 1 ? ",)" : ")");
}

std::string Evaluator::describe(const Value& value) {
  if (value.string()) return concat("'", *value.string(), "'");
  return concat(value.number() ? "the constant " : value.type() ? "the type " : "", to_text(value));
}

}  // namespace tegula::frontend
