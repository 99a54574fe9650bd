// Lists, tuples, dicts and sets: how they are made, and their methods.

#include <algorithm>
#include <utility>

#include "standalone/python/interpreter.h"

namespace tegula::standalone {
namespace {

std::vector<Value>& parts(const Value& container) { return as<Thing>(container)->parts(); }

Value index_of(Interpreter& in, Values x) {
  std::vector<Value> items = in.iterate(x[0]);
  auto found = std::ranges::find_if(items, [&](const Value& item) { return in.equal(item, x[1]); });
  if (found == items.end()) reject(describe(in, x[1]), " is not among the items");
  return Value::integer(found - items.begin());
}

Value count(Interpreter& in, Values x) {
  return Value::integer(std::ranges::count_if(in.iterate(x[0]), [&](const Value& a) { return in.equal(a, x[1]); }));
}

Value extend(Interpreter& in, Values x) {
  Value items = in.iterator(as<List>(x[1]) ? Value::tuple(parts(x[1])) : x[1]);
  while (std::optional<Value> item = in.next(items)) parts(x[0]).push_back(*item);
  return {};
}

Value insert(Interpreter& in, Values x) {
  int64_t length = std::ssize(parts(x[0])), place = integer_of(x[1]);
  in.spend(length / 16);
  parts(x[0]).insert(parts(x[0]).begin() + std::clamp<int64_t>(place < 0 ? place + length : place, 0, length), x[2]);
  return {};
}

Value pop_item(Interpreter& in, Values x) {
  int64_t place = x[1].unset() ? -1 : integer_of(x[1]);
  Value item = in.subscript(x[0], Value::integer(place));
  in.spend(std::ssize(parts(x[0])) / 16);
  parts(x[0]).erase((place < 0 ? parts(x[0]).end() : parts(x[0]).begin()) + place);
  return item;
}

Value sort(Interpreter& in, Values x) {
  // As in Python, the list is empty meanwhile.
  std::vector<std::pair<Value, Value>> keyed;
  for (const Value& item : std::exchange(parts(x[0]), {})) keyed.emplace_back(item, item);
  bool descends = !x[2].unset() && integer_of(x[2]) != 0;
  for (auto& [key, item] : keyed) key = is_given(x[1]) ? in.call(x[1], {{item}}) : item;
  std::stable_sort(keyed.begin(), keyed.end(), [&](const auto& a, const auto& b) {
    auto holds = [&](Operator op) { return in.spend(), in.truth(in.binary(op, a.first, b.first)); };
    if (holds(descends ? Operator::Gt : Operator::Lt)) return true;
    return holds(descends ? Operator::Le : Operator::Ge) ? false : (needs_python("the order of NaNs"), false);
  });
  if (!parts(x[0]).empty()) reject("the list changed while it was sorted");
  for (auto& [key, item] : keyed) parts(x[0]).push_back(std::move(item));
  return {};
}

Value sorted(Interpreter& in, Values x) {
  Value list = make<List>(in.iterate(is_given(x[1]) ? x[0] : in_any_order(in, x[0])));
  return sort(in, {{list, x[1], x[2]}}), list;
}

Value get(Interpreter& in, Values x) { return in.find_item(x[0], x[1]).value_or(x[2].unset() ? Value() : x[2]); }

Value pop_key(Interpreter& in, Values x) {
  if (!x[2].unset() && !in.find_item(x[0], x[1])) return x[2];
  Value item = in.subscript(x[0], x[1]);
  return in.set_item(x[0], x[1], std::nullopt), item;
}

Value update(Interpreter& in, Values x) {
  for (const Value& source : x.subspan(1)) {
    Value pairs = in.iterator(as<Dict>(source) ? make<View>("dict_items", source) : source);
    while (std::optional<Value> pair = in.next(pairs)) {
      std::vector<Value> both = in.iterate(*pair);
      if (both.size() != 2) reject("expected a key and a value, not ", both.size(), " items");
      in.set_item(x[0], both[0], both[1]);
    }
  }
  return {};
}

Value add_all(Interpreter& in, const Value& set, const Value& given) {
  for (Value items = in_any_order(in, given); auto item = in.next(items);)
    if (in.truth(in.binary(Operator::NotIn, *item, set))) parts(set).push_back(*item);
  return set;
}

Value subscript(Interpreter& in, Values x) { return in.subscript(x[0], x[1]); }

}  // namespace

constinit const NativeTable container_methods = {
    {"tuple", "items?", [](auto& in, Values x) { return in.make_tuple(in.iterate(x[0])); }},
    {"tuple.count", "self item", count},
    {"tuple.index", "self item", index_of},
    {"list", "items?", [](auto& in, Values x) { return make<List>(in.iterate(x[0])); }},
    {"list.count", "self item", count},
    {"list.index", "self item", index_of},
    {"list.append", "self item", [](auto&, Values x) { return parts(x[0]).push_back(x[1]), Value(); }},
    {"list.copy", "self", [](auto& in, Values x) { return make<List>(in.iterate(x[0])); }},
    {"list.extend", "self items", extend},
    {"list.insert", "self index item", insert},
    {"list.pop", "self index?", pop_item},
    {"list.remove", "self item", [](auto& in, Values x) { return pop_item(in, {{x[0], index_of(in, x)}}), Value(); }},
    {"list.sort", "self * key? reverse?", sort},
    {"sorted", "items * key? reverse?", sorted},
    {"range.__getitem__", "self index", subscript},
    {"str.__getitem__", "self index", subscript},
    {"dict", "pairs? **entries",
     [](auto& in, Values x) {
       Value dict = make<Dict>();
       return update(in, {{dict, x[0], x[1]}}), dict;
     }},
    {"dict.__getitem__", "self key", subscript},
    {"dict.copy", "self", [](auto& in, Values x) { return call_native(in, "dict", {x[0]}); }},
    {"dict.get", "self key default?", get},
    {"arguments.get", "self key default?", get},
    {"dict.items", "self", [](auto&, Values x) { return make<View>("dict_items", x[0]); }},
    {"dict.keys", "self", [](auto&, Values x) { return make<View>("dict_keys", x[0]); }},
    {"dict.values", "self", [](auto&, Values x) { return make<View>("dict_values", x[0]); }},
    {"dict.pop", "self key default?", pop_key},
    {"dict.setdefault", "self key default?",
     [](auto& in, Values x) { return in.set_item(x[0], x[1], get(in, x)), get(in, x); }},
    {"dict.update", "self pairs? **entries", update},
    {"frozenset", "items?", [](auto& in, Values x) { return add_all(in, make<Set>("frozenset"), x[0]); }},
    {"set", "items?", [](auto& in, Values x) { return add_all(in, make<Set>("set"), x[0]); }},
    {"set.add", "self item", [](auto& in, Values x) { return add_all(in, x[0], in.make_tuple({x[1]})), Value(); }},
    {"set.update", "self items", [](auto& in, Values x) { return add_all(in, x[0], x[1]), Value(); }},
};

NamedValues entries_of(const Value& dict) {
  if (!as<Dict>(known(dict))) reject("expected a dict, not this ", type_name(dict));
  NamedValues named;
  for (size_t i = 0; i < parts(dict).size(); i += 2) named.emplace_back(text_of(parts(dict)[i]), parts(dict)[i + 1]);
  return named;
}

}  // namespace tegula::standalone
