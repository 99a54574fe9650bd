#include "gpu/retile/stacking.h"

#include <utility>

#include "gpu/layout/layout.h"

namespace tegula::gpu {
namespace {

using namespace ir;

/// For a list with an entry for each axis.
void prepend(Attributes& attributes, Attr key, int32_t first, int32_t added_to_others = 0) {
  SmallVector<int32_t> list = attributes.list(key);
  for (int32_t& entry : list) entry += added_to_others;
  list.insert_at(0, first);
  attributes.set_list(key, list);
}

}  // namespace

Type stacked_type(Type type, int32_t count) {
  type.shape.insert_at(0, count);
  return type;
}

Value repeated(Builder& builder, Value value, int32_t count) {
  Shape shape = stacked_type(builder.type(value), count).shape;
  if (shape.size() == 1) return builder.splat(value, shape);
  return builder.broadcast(value, shape, axes_except(static_cast<int>(shape.size()), 0));
}

Value spread(Builder& builder, Value each, const Shape& shape) { return builder.broadcast(each, shape, Shape{0}); }

Values build_stacked(Builder& builder, Op op, std::span<const Type> stacked_results) {
  switch (op.code) {
    case Opcode::Splat: return {spread(builder, op.operands[0], stacked_results[0].shape)};
    case Opcode::Broadcast:
    case Opcode::Transpose: prepend(op.attributes, Attr::Axes, 0, 1); break;
    case Opcode::Hint:
      // Nothing was promised of other instances, so a scalar's one entry moves on too.
      for (Attr key : {Attr::Divisibility, Attr::Contiguity, Attr::Constancy})
        if (!op.attributes.list(key).empty()) prepend(op.attributes, key, 1);
      break;
    case Opcode::Reduce:
    case Opcode::Scan:
    case Opcode::Slice:
    case Opcode::Concat:
    case Opcode::Gather: op.attributes.set({Attr::Axis, op.get(Attr::Axis) + 1}); break;
    default: break;
  }
  return builder.create(std::move(op), stacked_results);
}

}  // namespace tegula::gpu
