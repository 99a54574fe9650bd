#include <algorithm>
#include <vector>

#include "ir/fold_rules.h"

namespace tegula::ir {
namespace {

using Axes = SmallVector<int32_t, 4>;

constexpr Attr hint_keys[] = {Attr::Divisibility, Attr::Contiguity, Attr::Constancy};
/// How many ops of an index or mask may be repeated so as not to transpose it.
constexpr int max_repeated_ops = 24;

Axes axes_of(const Op& op) { return op.attributes.list(Attr::Axes); }

/// `items[indices[0]], items[indices[1]], ...`
Axes picked(const Axes& items, const Axes& indices) {
  Axes chosen;
  for (int32_t index : indices) chosen.push_back(items[index]);
  return chosen;
}

Axes inverse(const Axes& permutation) {
  Axes inverted(permutation.size());
  for (size_t i = 0; i < permutation.size(); ++i) inverted[permutation[i]] = static_cast<int32_t>(i);
  return inverted;
}

/// Where each axis of `shape` lies in `wider`, if that only has more axes of extent 1.
std::optional<Axes> embedding(const Shape& shape, const Shape& wider) {
  Axes axes;
  for (int32_t axis = 0; axis < wider.size(); ++axis) {
    if (axes.size() < shape.size() && wider[axis] == shape[axes.size()])
      axes.push_back(axis);
    else if (wider[axis] != 1)
      return std::nullopt;
  }
  return axes.size() == shape.size() ? std::optional(axes) : std::nullopt;
}

Value fold_broadcast(Builder& builder, const Op& op, const Type& result) {
  const Function& function = builder.function();
  Value tile = op.operands[0];
  if (function.type(tile) == result) return tile;
  if (const Op* inner = function.definition(tile, Opcode::Broadcast))
    return builder.broadcast(inner->operands[0], result.shape, picked(axes_of(op), axes_of(*inner)));
  const Op* reshape = function.definition(tile, Opcode::Reshape);
  return reshape && function.type(reshape->operands[0]) == result ? reshape->operands[0] : Value();
}

Value transpose_broadcast(Builder& builder, const Op& broadcast, const Axes& order, const Type& result) {
  Axes places = picked(inverse(order), axes_of(broadcast));
  Axes ranks;
  for (int32_t place : places)
    ranks.push_back(static_cast<int32_t>(std::ranges::count_if(places, [&](int32_t other) { return other < place; })));
  Axes source_order = inverse(ranks);
  return builder.broadcast(builder.transpose(broadcast.operands[0], source_order), result.shape,
                           picked(places, source_order));
}

/// Whether a tile is a little integer arithmetic on scalars and one-dimensional tiles.
bool is_index_expression(const Function& function, Value tile, int& budget) {
  const Op* op = function.definition(tile);
  if (!op) return false;
  if (op->code == Opcode::Splat) return true;
  if (op->code == Opcode::Broadcast) return function.type(op->operands[0]).rank() == 1;
  bool is_arithmetic = op->code == Opcode::Hint || (has_trait(op->code, Elementwise) && op->code != Opcode::Call);
  if (!is_arithmetic || is_float(function.type(tile).element) || --budget < 0) return false;
  return std::ranges::all_of(op->operands,
                             [&](Value operand) { return is_index_expression(function, operand, budget); });
}

Value fold_transpose(Builder& builder, const Op& op, const Type& result) {
  const Function& function = builder.function();
  Value tile = op.operands[0];
  Axes order = axes_of(op);
  if (std::ranges::is_sorted(order)) return tile;
  const Op* inner = function.definition(tile);
  if (!inner) return {};
  if (inner->code == Opcode::Transpose) return builder.transpose(inner->operands[0], picked(axes_of(*inner), order));
  if (inner->code == Opcode::Broadcast) return transpose_broadcast(builder, *inner, order, result);

  int budget = max_repeated_ops;
  if (!is_index_expression(function, tile, budget)) return {};
  Values operands;
  for (Value operand : inner->operands) operands.push_back(builder.transpose(operand, order));
  Attributes attributes = inner->attributes;
  for (Attr key : hint_keys)
    if (Axes promises = attributes.list(key); promises.size() == order.size())
      attributes.set_list(key, picked(promises, order));
  return builder.create(inner->code, operands, result, attributes);
}

/// A reshape that removes unit axes which a broadcast added.
Value squeeze_broadcast(Builder& builder, const Op& broadcast, const Type& result) {
  std::optional<Axes> kept = embedding(result.shape, builder.type(broadcast.result()).shape);
  if (!kept) return {};
  Axes axes;
  for (int32_t axis : axes_of(broadcast)) {
    const int32_t* place = std::ranges::find(*kept, axis);
    if (place == kept->end()) return {};
    axes.push_back(static_cast<int32_t>(place - kept->begin()));
  }
  return builder.broadcast(broadcast.operands[0], result.shape, axes);
}

Value fold_reshape(Builder& builder, const Op& op, const Type& result) {
  const Function& function = builder.function();
  Value tile = op.operands[0];
  if (auto axes = embedding(function.type(tile).shape, result.shape))
    return builder.broadcast(tile, result.shape, *axes);
  const Op* inner = function.definition(tile);
  if (!inner || (inner->code != Opcode::Reshape && inner->code != Opcode::Broadcast)) return {};
  if (function.type(inner->operands[0]).elements() == result.elements())
    return builder.reshape(inner->operands[0], result.shape);
  return squeeze_broadcast(builder, *inner, result);
}

Value fold_slice(Builder& builder, const Op& op, const Type& result) {
  const Function& function = builder.function();
  Value tile = op.operands[0];
  auto axis = op.get<int32_t>(Attr::Axis);
  int64_t first = op.get(Attr::Offset);
  int64_t step = op.get(Attr::Step);
  int64_t last = first + step * (result.shape[axis] - 1);
  if (function.type(tile) == result && first == 0 && last == result.shape[axis] - 1) return tile;
  const Op* inner = function.definition(tile);
  if (!inner) return {};
  if (inner->code == Opcode::Iota) {
    Value spread = builder.apply_constant(Opcode::Mul, builder.iota(result.shape[0]), step);
    return builder.apply_constant(Opcode::Add, spread, first);
  }
  if (inner->code == Opcode::Broadcast && std::ranges::count(axes_of(*inner), axis) == 0)
    return builder.broadcast(inner->operands[0], result.shape, axes_of(*inner));
  if (inner->code != Opcode::Concat || inner->get(Attr::Axis) != axis) return {};
  int64_t joint = function.type(inner->operands[0]).shape[axis];
  bool in_second = first >= joint;
  if (in_second != (last >= joint)) return {};
  Attributes part = op.attributes;
  part.set({Attr::Offset, in_second ? first - joint : first});
  return builder.create(Opcode::Slice, {inner->operands[in_second]}, result, part);
}

/// A gather that takes each element from where it is.
Value fold_gather(const Function& function, const Op& op, const Type& result) {
  if (function.type(op.operands[0]) != result) return {};
  auto axis = op.get<int32_t>(Attr::Axis);
  Value index = op.operands[1];
  if (const Op* spread = function.definition(index, Opcode::Broadcast); spread && axes_of(*spread) == Axes{axis})
    index = spread->operands[0];
  return result.shape[axis] == 1 || function.definition(index, Opcode::Iota) ? op.operands[0] : Value();
}

Value fold_hint(Builder& builder, const Op& op) {
  const Function& function = builder.function();
  Value value = op.operands[0];
  bool promises = std::ranges::any_of(op.attributes, [](const Attribute& item) { return item.value > 1; });
  if (!promises || constant_bits(function, value)) return value;
  const Op* inner = function.definition(value, Opcode::Hint);
  if (!inner) return {};
  Attributes merged;
  for (Attr key : hint_keys) {
    Axes strongest = op.attributes.list(key);
    Axes older = inner->attributes.list(key);
    strongest.resize(std::max(strongest.size(), older.size()), 1);
    for (size_t i = 0; i < older.size(); ++i) strongest[i] = std::max(strongest[i], older[i]);
    merged.set_list(key, strongest);
  }
  return builder.apply(Opcode::Hint, {inner->operands[0]}, merged);
}

/// The scalar that fills every tile which an op rearranges, if there is one.
Value filling(const Function& function, const Op& op) {
  auto scalar_of = [&](Value tile) {
    const Op* splat = function.definition(tile, Opcode::Splat);
    return splat ? splat->operands[0] : Value();
  };
  Value scalar = scalar_of(op.operands[0]);
  return op.code != Opcode::Concat || scalar_of(op.operands[1]) == scalar ? scalar : Value();
}

}  // namespace

Value fold_shaping(Builder& builder, const Op& op, const Type& result) {
  if (info(op.code).rule == TypeRule::Shaping)
    if (Value scalar = filling(builder.function(), op)) return builder.splat(scalar, result.shape);
  switch (op.code) {
    case Opcode::Iota: return result.elements() == 1 ? builder.constant(result, 0) : Value();
    case Opcode::Broadcast: return fold_broadcast(builder, op, result);
    case Opcode::Transpose: return fold_transpose(builder, op, result);
    case Opcode::Reshape: return fold_reshape(builder, op, result);
    case Opcode::Slice: return fold_slice(builder, op, result);
    case Opcode::Gather: return fold_gather(builder.function(), op, result);
    case Opcode::Hint: return fold_hint(builder, op);
    default: return {};
  }
}

Values fold_before_broadcast(Builder& builder, const Op& op, std::span<const Type> result_types) {
  const Function& function = builder.function();
  const Op* broadcast = nullptr;
  auto source_shape = [&](const Op& made) -> const Shape& { return function.type(made.operands[0]).shape; };
  for (Value operand : op.operands) {
    const Op* made = function.definition(operand);
    if (made && made->code == Opcode::Splat) continue;
    if (!made || made->code != Opcode::Broadcast) return {};
    if (broadcast && (made->attributes != broadcast->attributes || source_shape(*made) != source_shape(*broadcast)))
      return {};
    broadcast = made;
  }

  Shape shape = broadcast ? source_shape(*broadcast) : Shape();
  Op small{.code = op.code, .attributes = op.attributes, .text = op.text};
  for (Value operand : op.operands) {
    const Op& made = *function.definition(operand);
    small.operands.push_back(made.code == Opcode::Splat ? builder.splat(made.operands[0], shape) : made.operands[0]);
  }
  std::vector<Type> small_types;
  for (const Type& type : result_types) small_types.emplace_back(type.element, shape);
  Values results = builder.create(std::move(small), small_types);
  for (Value& result : results)
    result = builder.broadcast(result, result_types[0].shape, broadcast ? axes_of(*broadcast) : Axes());
  return results;
}

}  // namespace tegula::ir
