// Iteration. As in Python it is lazy, and sees what changes meanwhile.

#include <utility>

#include "standalone/python/interpreter.h"

namespace tegula::standalone {
namespace {

using Item = std::optional<Value>;

Value characters_of(std::string_view text) {
  std::vector<Value> characters;
  for (size_t begin = 0, end = 1; begin < text.size(); ++end)
    if (end == text.size() || (text[end] & 0xC0) != 0x80)
      characters.push_back(Value::string(std::string(text.substr(begin, end - begin)))), begin = end;
  return Value::tuple(std::move(characters));
}

Value walk(Value source, bool backwards) {
  std::string type = type_name(known(source));
  if (as<View>(source)) source = Value(as<View>(source)->held[0]);
  if (source.unset()) source = make<List>();  // An optional argument.
  if (source.string()) source = characters_of(*source.string());
  Dict* dict = as<Dict>(source);
  if (!dict && !sequence_of(source))
    needs_python(as<Set>(source) ? "the order of the items of a " : "the items of this ", type);
  int64_t stride = dict ? 2 : 1, edits = dict ? dict->edits : 0;
  int64_t place = backwards ? std::ssize(dict ? dict->parts() : *sequence_of(source)) : -stride;
  return make<Iterator>(std::vector{source}, [=, is_done = false](Interpreter& in, Values held) mutable -> Item {
    if (is_done) return std::nullopt;
    const std::vector<Value>& items = dict ? dict->parts() : *sequence_of(held[0]);
    if (dict && dict->edits != edits) reject("the keys of this dict changed during the iteration");
    place += backwards ? -stride : stride;
    is_done = place < 0 || place >= std::ssize(items);
    if (is_done) return std::nullopt;
    return type == "dict_items" ? in.make_tuple({items[place], items[place + 1]})
                                : items[place + (type == "dict_values")];
  });
}

Value zip(Interpreter& in, Values x) {
  std::vector<Value> columns;
  for (const Value& column : *x[0].items()) columns.push_back(in.iterator(column));
  return make<Iterator>(columns, [is_strict = is_given(x[1]) && in.truth(x[1])](Interpreter& in, Values held) -> Item {
    std::vector<Value> row;
    for (const Value& column : held) {
      Item item = in.next(column);
      if (item) row.push_back(*item);
      if (!item && !is_strict) return std::nullopt;
    }
    if (!row.empty() && row.size() < held.size()) reject("the arguments of zip differ in length");
    return row.empty() ? Item() : in.make_tuple(std::move(row));
  });
}

Value map(Interpreter& in, Values x) {
  if (x[1].items()->empty()) reject("map needs something to iterate over");
  return make<Iterator>(std::vector{x[0], zip(in, {{x[1], {}}})}, [](Interpreter& in, Values held) {
    Item row = in.next(held[1]);
    return row ? in.call(held[0], {*row->items()}) : row;
  });
}

Value filter(Interpreter& in, Values x) {
  return make<Iterator>(std::vector{x[0], in.iterator(x[1])}, [](Interpreter& in, Values held) {
    Item item = in.next(held[1]);
    while (item && !in.truth(held[0].is_none() ? *item : in.call(held[0], {{*item}}))) item = in.next(held[1]);
    return item;
  });
}

Value enumerate(Interpreter& in, Values x) {
  frontend::Int128 count = x[1].unset() ? 0 : integer_of(x[1]);
  return make<Iterator>(std::vector{in.iterator(x[0])}, [count](Interpreter& in, Values held) mutable {
    Item item = in.next(held[0]);
    return item ? in.make_tuple({Value::integer(count++), *item}) : item;
  });
}

Value product(Interpreter& in, Values x) {
  int64_t repeats = x[1].unset() ? 1 : integer_of(x[1]);
  if (repeats < 1) needs_python("a product that is repeated ", repeats, " times");
  std::vector<Value> factors, rows{in.make_tuple({})};
  for (const Value& factor : *x[0].items()) factors.push_back(make<List>(in.iterate(factor)));
  for (const Value& factor : in.iterate(in.binary(Operator::Mul, make<List>(factors), Value::integer(repeats))))
    for (const Value& row : std::exchange(rows, {}))
      for (const Value& item : in.iterate(factor)) rows.push_back(in.binary(Operator::Add, row, in.make_tuple({item})));
  return walk(make<List>(std::move(rows)), false);
}

}  // namespace

constinit const NativeTable iterator_functions = {
    {"enumerate", "/ iterable start?", enumerate},
    {"filter", "function items", filter},
    {"itertools.product", "*factors repeat?", product},
    {"map", "function *sequences", map},
    {"reversed", "items", [](auto&, Values x) { return walk(x[0], true); }},
    {"zip", "*sequences strict?", zip},
};

Value Interpreter::iterator(const Value& value) {
  if (value.string()) spend(std::ssize(*value.string()));
  return as<Iterator>(unwrapped(value)) ? unwrapped(value) : walk(unwrapped(value), false);
}

Value in_any_order(Interpreter& in, const Value& value) {
  return in.iterator(as<Set>(value) ? make<List>(as<Set>(value)->parts()) : value);
}

std::optional<Value> Interpreter::next(const Value& iterator) {
  Iterator& source = *as<Iterator>(iterator);
  spend();
  Values held = source.parts();
  if (std::exchange(source.is_running, true)) needs_python("an iterator that is running or has failed");
  Item item = source.step(*this, held);
  source.is_running = false;
  return item;
}

std::vector<Value> Interpreter::iterate(const Value& value) {
  std::vector<Value> items;
  for (Value source = iterator(value); Item item = next(source);) items.push_back(std::move(*item));
  return items;
}

}  // namespace tegula::standalone
