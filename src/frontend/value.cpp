#include "frontend/value.h"

#include <algorithm>
#include <bit>

namespace tegula::frontend {
namespace {

bool same_structure(const Compound* a, const Compound* b) {
  auto family = [](const Compound& x) { return x.kind == Compound::Kind::List ? Compound::Kind::Tuple : x.kind; };
  return a && b && family(*a) == family(*b) && a->items.size() == b->items.size() &&
         ((a->kind != Compound::Kind::Record && a->kind != Compound::Kind::Closure) || identical(a->origin, b->origin));
}

}  // namespace

Value::Value(Compound item) : data_(std::make_shared<const Compound>(std::move(item))) {}
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

Value Value::string(std::string text) {
  Value value;
  value.data_ = std::make_shared<const std::string>(std::move(text));
  return value;
}

Value Value::tuple(std::vector<Value> items) { return Compound{Compound::Kind::Tuple, std::move(items)}; }
Value Value::tuple(const Tensors& tensors) { return tuple(std::vector<Value>(tensors.begin(), tensors.end())); }

Value Value::tuple(const ir::Shape& shape) {
  std::vector<Value> extents;
  for (int32_t extent : shape) extents.push_back(integer(extent));
  return tuple(std::move(extents));
}

Value Value::unset(std::string why) { return Unset{std::make_shared<const std::string>(std::move(why))}; }

const Builtin* Value::builtin() const {
  const Builtin* const* held = std::get_if<const Builtin*>(&data_);
  return held ? *held : nullptr;
}

const std::vector<Value>* Value::items() const {
  return compound() && compound()->kind <= Compound::Kind::List ? &compound()->items : nullptr;
}

std::optional<Operand> Value::operand() const {
  if (tensor()) return *tensor();
  if (number()) return *number();
  return std::nullopt;
}

bool identical(const Value& a, const Value& b) {
  if (a.data_.index() != b.data_.index()) return false;
  if (a.tensor()) return *a.tensor() == *b.tensor();
  if (const Number* x = a.number()) {
    const Number* y = b.number();
    return x->kind == y->kind && x->integer == y->integer &&
           std::bit_cast<uint64_t>(x->real) == std::bit_cast<uint64_t>(y->real);
  }
  if (a.type()) return *a.type() == *b.type();
  if (a.string()) return *a.string() == *b.string();
  if (a.object()) return a.object()->identity() == b.object()->identity();
  if (a.unset()) return a.unset()->why == b.unset()->why;
  if (a.name_space()) return a.name_space()->prefix == b.name_space()->prefix;
  if (!a.compound()) return a.builtin() == b.builtin();
  auto same = [](const Value& x, const Value& y) { return identical(x, y); };
  return same_structure(a.compound(), b.compound()) &&
         std::ranges::equal(a.compound()->items, b.compound()->items, same);
}

const Compound* compound_of(const Value& value, Compound::Kind kind) {
  return value.compound() && value.compound()->kind == kind ? value.compound() : nullptr;
}

Value map_leaves(const Value& value, const std::function<Value(const Value&)>& leaf) {
  if (!value.compound()) return leaf(value);
  Compound mapped = *value.compound();
  for (Value& item : mapped.items) item = map_leaves(item, leaf);
  return mapped;
}

std::optional<Value> zip_leaves(const Value& a, const Value& b,
                                const std::function<std::optional<Value>(const Value&, const Value&)>& leaf) {
  if (!same_structure(a.compound(), b.compound())) return leaf(a, b);
  Compound zipped = *a.compound();
  for (size_t i = 0; i < zipped.items.size(); ++i) {
    std::optional<Value> item = zip_leaves(zipped.items[i], b.compound()->items[i], leaf);
    if (!item) return std::nullopt;
    zipped.items[i] = std::move(*item);
  }
  return zipped;
}

}  // namespace tegula::frontend
