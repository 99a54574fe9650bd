// The methods of lists, tuples, dicts and sets.

#include <algorithm>

#include "standalone/python/natives.h"

namespace tegula::standalone {
namespace {

std::vector<Value>& parts(const Value& container) { return as<Thing>(container)->parts(); }

Value index_of(Interpreter& in, Values x) {
  std::vector<Value> items = in.iterate(x[0]);
  auto found = std::ranges::find_if(items, [&](const Value& item) { return in.equal(item, x[1]); });
  if (found == items.end()) reject(to_source(in, x[1]), " is not among the items");
  return Value::integer(found - items.begin());
}

Value count(Interpreter& in, Values x) {
  return Value::integer(std::ranges::count_if(in.iterate(x[0]), [&](const Value& a) { return in.equal(a, x[1]); }));
}

Value extend(Interpreter& in, Values x) {
  for (Value& item : in.iterate(x[1])) parts(x[0]).push_back(std::move(item));
  return {};
}

Value insert(Interpreter& in, Values x) {
  auto length = std::ssize(in.iterate(x[0]));
  int64_t place = integer_of(x[1]);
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

Value pop_key(Interpreter& in, Values x) {
  if (!x[2].unset() && !in.find_item(x[0], x[1])) return x[2];
  Value item = in.subscript(x[0], x[1]);
  auto first = parts(x[0]).begin() + 2 * integer_of(index_of(in, x));
  parts(x[0]).erase(first, first + 2);
  return item;
}

Value get(Interpreter& in, Values x) { return in.find_item(x[0], x[1]).value_or(x[2].unset() ? Value() : x[2]); }

template <bool with_keys>
Value view(Interpreter& in, Values x) {
  std::vector<Value> items = in.iterate(x[0]);
  for (size_t i = 0; i < items.size(); ++i)
    items[i] = with_keys ? in.make_tuple({items[i], parts(x[0])[2 * i + 1]}) : parts(x[0])[2 * i + 1];
  return make<List>(std::move(items));
}

Value add_all(Interpreter& in, const Value& set, const std::vector<Value>& items) {
  for (const Value& item : items)
    if (in.truth(in.binary(Operator::NotIn, item, set))) parts(set).push_back(item);
  return {};
}

Value subscript(Interpreter& in, Values x) { return in.subscript(x[0], x[1]); }

constexpr NativeEntry entries[] = {
    {"tuple.count", "self item", count},
    {"tuple.index", "self item", index_of},
    {"list.count", "self item", count},
    {"list.index", "self item", index_of},
    {"list.append", "self item", [](Interpreter&, Values x) { return parts(x[0]).push_back(x[1]), Value(); }},
    {"list.copy", "self", [](Interpreter& in, Values x) { return make<List>(in.iterate(x[0])); }},
    {"list.extend", "self items", extend},
    {"list.insert", "self index item", insert},
    {"list.pop", "self index?", pop_item},
    {"list.remove", "self item",
     [](Interpreter& in, Values x) { return pop_item(in, {{x[0], index_of(in, x)}}), Value(); }},
    {"list.sort", "self **options",
     [](Interpreter& in, Values x) {
       parts(x[0]) = in.iterate(in.call(*find_native("sorted"), {{x[0]}, entries_of(x[1])}));
       return Value();
     }},
    {"dict.__getitem__", "self key", subscript},
    {"str.__getitem__", "self index", subscript},
    {"dict.copy", "self", [](Interpreter& in, Values x) { return in.binary(Operator::Or, x[0], make<Dict>()); }},
    {"dict.get", "self key default?", get},
    {"arguments.get", "self key default?", get},
    {"dict.items", "self", view<true>},
    {"dict.keys", "self", [](Interpreter& in, Values x) { return make<List>(in.iterate(x[0])); }},
    {"dict.values", "self", view<false>},
    {"dict.pop", "self key default?", pop_key},
    {"dict.setdefault", "self key default?",
     [](Interpreter& in, Values x) {
       Value value = get(in, x);
       in.set_item(x[0], x[1], value);
       return value;
     }},
    {"dict.update", "self *pairs **entries",
     [](Interpreter& in, Values x) {
       for (const Value& pairs : *x[1].items()) merge_into(in, x[0], pairs);
       merge_into(in, x[0], x[2]);
       return Value();
     }},
    {"set.add", "self item", [](Interpreter& in, Values x) { return add_all(in, x[0], {x[1]}); }},
    {"set.update", "self items", [](Interpreter& in, Values x) { return add_all(in, x[0], in.members(x[1])); }},
};

}  // namespace

std::span<const NativeEntry> container_methods() { return entries; }

void merge_into(Interpreter& in, const Value& dict, const Value& pairs) {
  for (const Value& pair : in.iterate(as<Dict>(pairs) ? view<true>(in, {&pairs, 1}) : pairs)) {
    std::vector<Value> both = in.iterate(pair);
    if (both.size() != 2) reject("expected a key and a value, not ", both.size(), " items");
    in.set_item(dict, both[0], both[1]);
  }
}

Value make_dict(const NamedValues& entries) {
  std::vector<Value> items;
  for (const auto& [name, value] : entries) items.insert(items.end(), {Value::string(name), value});
  return make<Dict>(std::move(items));
}

NamedValues entries_of(const Value& dict) {
  if (!as<Dict>(known(dict))) reject("expected a dict, not this ", type_name(dict));
  NamedValues named;
  for (size_t i = 0; i < parts(dict).size(); i += 2) named.emplace_back(text_of(parts(dict)[i]), parts(dict)[i + 1]);
  return named;
}

}  // namespace tegula::standalone
