#include "ir/builder.h"

#include <utility>

#include "ir/float_formats.h"
#include "ir/fold.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::ir {
namespace {

uint64_t hash_of(const Op& op, std::span<const Type> result_types) {
  uint64_t hash = mix_hash(1, static_cast<uint64_t>(op.code));
  for (Value operand : op.operands) hash = mix_hash(hash, operand.index);
  for (const Attribute& attribute : op.attributes) hash = mix_hash(hash, static_cast<uint64_t>(attribute.value));
  for (const Type& type : result_types)
    hash = mix_hash(hash, static_cast<uint64_t>(type.element) + 16ULL * type.layout);
  return hash;
}

}  // namespace

Builder::Inside::Inside(Builder& builder, BlockId block)
    : builder_(builder), outer_(std::exchange(builder.block_, block)), known_(builder.known_.size()) {}

Builder::Inside::~Inside() {
  builder_.forget_down_to(known_);
  builder_.block_ = outer_;
}

const Op* Builder::find_known(uint64_t hash, const Op& op, std::span<const Type> result_types) const {
  for (uint32_t at = newest_[bucket(hash)]; at != UINT32_MAX; at = known_[at].older) {
    if (known_[at].hash != hash) continue;
    const Op& other = function_.op(known_[at].op);
    bool same = other.code == op.code && other.operands == op.operands && other.attributes == op.attributes &&
                other.text == op.text && other.results.size() == result_types.size();
    for (size_t i = 0; same && i < result_types.size(); ++i) same = type(other.results[i]) == result_types[i];
    if (same) return &other;
  }
  return nullptr;
}

void Builder::remember(uint64_t hash, OpId op) {
  auto link = [&](size_t at) {
    known_[at].older = std::exchange(newest_[bucket(known_[at].hash)], static_cast<uint32_t>(at));
  };
  if (known_.size() == newest_.size()) {
    newest_.assign(4 * newest_.size(), UINT32_MAX);
    for (size_t at = 0; at < known_.size(); ++at) link(at);
  }
  known_.push_back({hash, op, UINT32_MAX});
  link(known_.size() - 1);
}

void Builder::forget_down_to(size_t count) {
  for (; known_.size() > count; known_.pop_back()) newest_[bucket(known_.back().hash)] = known_.back().older;
}

Values Builder::create(Op op, std::span<const Type> result_types) {
  op.location = location;
  bool reusable = op.regions.empty() && (traits_of(function_, op) & Pure);
  if (!reusable) return function_.append(block_, std::move(op), result_types).results;

  if (Values simpler = fold(*this, op, result_types); !simpler.empty()) return simpler;
  uint64_t hash = hash_of(op, result_types);
  if (const Op* known = find_known(hash, op, result_types)) return known->results;
  const Op& added = function_.append(block_, std::move(op), result_types);
  remember(hash, added.id);
  return added.results;
}

Value Builder::create(Opcode code, Values operands, const Type& result, Attributes attributes) {
  return create({.code = code, .operands = std::move(operands), .attributes = std::move(attributes)}, {&result, 1})[0];
}

void Builder::emit(Opcode code, Values operands, Attributes attributes, std::string text) {
  create({.code = code, .operands = std::move(operands), .attributes = std::move(attributes), .text = std::move(text)},
         {});
}

Value Builder::apply(Opcode code, Values operands, Attributes attributes) {
  auto result_type = [&]() -> Type {
    switch (info(code).rule) {
      case TypeRule::GivesI32: return Scalar::I32;
      case TypeRule::SameInteger:
      case TypeRule::SameFloat:
      case TypeRule::SameAny:
      case TypeRule::PointerOffset: return type(operands[0]);
      case TypeRule::Comparison: return type(operands[0]).with(Scalar::I1);
      case TypeRule::Selection:
      case TypeRule::Product:
      case TypeRule::Memory: return type(operands[2]);
      default: TEGULA_UNREACHABLE();
    }
  };
  Type result = result_type();
  return create(code, std::move(operands), result, std::move(attributes));
}

Value Builder::constant(const Type& type, uint64_t bits) {
  Value scalar = create(Opcode::Constant, {}, type.element, {{Attr::Bits, low_bits(bits, bit_width(type.element))}});
  return type.is_tile() ? create(Opcode::Splat, {scalar}, type) : scalar;
}

Value Builder::floating(const Type& type, double number) { return constant(type, encode_float(type.element, number)); }

Value Builder::compare(Compare how, Value lhs, Value rhs) {
  return apply(is_float(type(lhs).element) ? Opcode::FCmp : Opcode::ICmp, {lhs, rhs}, {{Attr::Compare, how}});
}

Value Builder::select(Value condition, Value if_true, Value if_false) {
  return apply(Opcode::Select, {condition, if_true, if_false});
}

Value Builder::cast(Opcode code, Value value, Scalar to, Attributes attributes) {
  return type(value).element == to ? value : create(code, {value}, type(value).with(to), std::move(attributes));
}

Value Builder::resize(Value value, Scalar to, bool is_signed) {
  if (bit_width(to) < bit_width(type(value).element)) return cast(Opcode::Trunc, value, to);
  return cast(is_signed ? Opcode::SExt : Opcode::ZExt, value, to);
}

Value Builder::add_ptr(Value pointer, Value offset, int64_t scale) {
  return apply(Opcode::AddPtr, {pointer, offset}, {{Attr::Scale, scale}});
}

Value Builder::coordinate(const Shape& shape, int axis) { return broadcast(iota(shape[axis]), shape, {&axis, 1}); }

Value Builder::splat(Value scalar, const Shape& shape) {
  return shape.empty() ? scalar : create(Opcode::Splat, {scalar}, Type(type(scalar).element, shape));
}

Value Builder::broadcast(Value value, const Shape& shape, std::span<const int32_t> axes) {
  if (!type(value).is_tile()) return splat(value, shape);
  return create(Opcode::Broadcast, {value}, Type(type(value).element, shape), Attributes().set_list(Attr::Axes, axes));
}

Value Builder::transpose(Value tile, std::span<const int32_t> axes) {
  Type result(type(tile).element);
  for (int32_t axis : axes) result.shape.push_back(type(tile).shape[axis]);
  return create(Opcode::Transpose, {tile}, result, Attributes().set_list(Attr::Axes, axes));
}

Value Builder::reshape(Value value, const Shape& shape) {
  if (!type(value).is_tile()) return splat(value, shape);
  return create(Opcode::Reshape, {value}, Type(type(value).element, shape));
}

std::vector<Type> Builder::types_of(std::span<const Value> values) const {
  std::vector<Type> types;
  types.reserve(values.size());
  for (Value value : values) types.push_back(type(value));
  return types;
}

}  // namespace tegula::ir
