#include <algorithm>

#include "frontend/typing/kernel_builder.h"
#include "support/limits.h"

namespace tegula::frontend {
namespace {

using ir::Attr;
using ir::Opcode;
using ir::Shape;

void check_size(const Shape& shape) {
  int64_t elements = 1;
  for (int32_t extent : shape) {
    elements *= extent;
    if (elements > limits::tile_elements)
      reject("a tile of shape ", describe(shape), " exceeds the limit of ", limits::tile_elements,
             " elements; use smaller blocks");
  }
}

ir::Value is_in_range(KernelBuilder& builder, Tensor index, int64_t extent) {
  ir::Value wide = (index.dtype.bits() < 32 ? builder.cast(index, int32) : index).value;
  return builder.ir.compare(ir::Compare::ULt, wide, builder.ir.integer(builder.ir.type(wide), extent));
}

}  // namespace

Shape KernelBuilder::checked_shape(std::span<const int64_t> extents) {
  Shape shape;
  for (int64_t extent : extents) {
    if (extent < 1 || extent > limits::tile_elements)
      reject("the shape [", join(extents, ", "), "] has an extent outside 1 to ", limits::tile_elements);
    shape.push_back(static_cast<int32_t>(extent));
  }
  check_size(shape);
  return shape;
}

int KernelBuilder::checked_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) reject("invalid axis ", axis, " for a tensor of rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape KernelBuilder::common_shape(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape common = a.size() < b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int32_t& extent = common[common.size() - shorter.size() + i];
    if (extent != shorter[i] && extent != 1 && shorter[i] != 1)
      reject("the shapes ", frontend::describe(a), " and ", frontend::describe(b), " do not broadcast together",
             "; from the last axis back, extents must be equal or 1 (x[:, None] adds an axis)");
    extent = std::max(extent, shorter[i]);
  }
  check_size(common);
  return common;
}

Tensor KernelBuilder::arange(int64_t start, int64_t end) {
  if (end <= start) reject("tl.arange(", start, ", ", end, ") is empty; the end must be greater than the start");
  if (start < INT32_MIN || end - 1 > INT32_MAX) reject("tl.arange(", start, ", ", end, ") does not fit in int32");
  int64_t extent = end - start;
  ir::Value positions = ir.iota(checked_shape({&extent, 1})[0]);
  return {start == 0 ? positions : ir.apply_constant(Opcode::Add, positions, start), int32};
}

Tensor KernelBuilder::broadcast_to(Tensor input, const Shape& to) {
  const Shape& from = shape(input);
  if (from == to) return input;
  Shape axes;
  for (size_t i = 0; i < from.size(); ++i) {
    int axis = static_cast<int>(to.size() + i - from.size());
    if (axis < 0 || (from[i] != 1 && from[i] != to[axis]))
      reject("cannot broadcast ", describe(input), " to the shape ", frontend::describe(to),
             "; from the last axis back, its extents must be 1 or those of the shape");
    axes.push_back(axis);
  }
  return {ir.broadcast(input.value, to, axes), input.dtype};
}

void KernelBuilder::broadcast_together(std::span<Tensor> tensors) {
  Shape common;
  for (Tensor tensor : tensors) common = common_shape(common, shape(tensor));
  for (Tensor& tensor : tensors) tensor = broadcast_to(tensor, common);
}

Tensor KernelBuilder::expand_dims(Tensor input, std::span<const int64_t> axes) {
  if (axes.empty()) return input;
  Shape expanded(shape(input).size() + axes.size(), 0);
  for (int64_t axis : axes) {
    int32_t& extent = expanded[checked_axis(axis, static_cast<int>(expanded.size()))];
    if (extent != 0) reject("duplicate axes in [", join(axes, ", "), "]");
    extent = 1;
  }
  Shape kept;
  for (int axis = 0; axis < expanded.size(); ++axis) {
    if (expanded[axis] != 0) continue;
    expanded[axis] = shape(input)[kept.size()];
    kept.push_back(axis);
  }
  return {ir.broadcast(input.value, expanded, kept), input.dtype};
}

Tensor KernelBuilder::squeeze(Tensor input, int axis) {
  Shape rest = shape(input);
  if (rest[axis] != 1) reject("cannot remove axis ", axis, " of ", describe(input), ": its extent is not 1");
  rest.erase_at(axis);
  return reshape(input, rest);
}

Tensor KernelBuilder::reshape(Tensor input, const Shape& to) {
  if (shape(input) == to) return input;
  if (ir::element_count(shape(input)) != ir::element_count(to))
    reject("cannot reshape ", describe(input), " to ", frontend::describe(to), ": the number of elements must stay ",
           ir::element_count(shape(input)));
  return {ir.reshape(input.value, to), input.dtype};
}

Tensor KernelBuilder::permute(Tensor input, std::span<const int64_t> axes) {
  Shape order;
  for (int64_t axis : axes) order.push_back(checked_axis(axis, rank(input)));
  Shape sorted = order;
  std::sort(sorted.begin(), sorted.end());
  if (order.size() != shape(input).size() || std::adjacent_find(sorted.begin(), sorted.end()) != sorted.end())
    reject("[", join(axes, ", "), "] is not a permutation of the axes of ", describe(input));
  return order == sorted ? input : Tensor{ir.transpose(input.value, order), input.dtype};
}

Tensor KernelBuilder::concatenate(Tensor first, Tensor second, int64_t along) {
  int axis = checked_axis(along, rank(first));
  Shape joined = shape(first);
  if (rank(first) == rank(second)) joined[axis] = shape(second)[axis];
  if (joined != shape(second) || first.dtype != second.dtype)
    reject("cannot join ", describe(first), " and ", describe(second), ": their types and other extents must agree");
  joined[axis] += shape(first)[axis];
  check_size(joined);
  ir::Type type(first.dtype.scalar(), joined);
  return {ir.create(Opcode::Concat, {first.value, second.value}, type, {{Attr::Axis, axis}}), first.dtype};
}

Tensor KernelBuilder::slice(Tensor input, int axis, int64_t first, int64_t count, int64_t step) {
  if (count < 1) reject("this slice of ", describe(input), " is empty along axis ", axis);
  if (count == 1) step = 1;
  if (count == shape(input)[axis] && step == 1) return input;
  ir::Type type = ir.type(input.value);
  type.shape[axis] = static_cast<int32_t>(count);
  if (step < 0) {
    ir::Value steps = ir.apply_constant(Opcode::Mul, ir.coordinate(type.shape, axis), step);
    return gather(input, {ir.apply_constant(Opcode::Add, steps, first), int32}, axis);
  }
  ir::Attributes attributes{{Attr::Axis, axis}, {Attr::Offset, first}, {Attr::Step, step}};
  return {ir.create(Opcode::Slice, {input.value}, type, attributes), input.dtype};
}

Tensor KernelBuilder::counted_from_start(Tensor position, int64_t extent) {
  if (position.dtype.bits() < 32) position = cast(position, int32);
  return where(binary(Operator::Lt, position, 0), binary(Operator::Add, position, extent), position);
}

Tensor KernelBuilder::pick(Tensor input, int axis, const Operand& index, bool asserts) {
  Tensor position = tensor(index);
  if (!position.dtype.is_integer() || rank(position) != 0)
    reject("a tile's index must be an integer scalar, not ", describe(position), "; tl.gather takes a tile of them");
  int64_t extent = shape(input)[axis];
  if (std::optional<Number> known = known_value(position)) {
    if (known->integer < -extent || known->integer >= extent)
      reject("index ", *known, " is out of range for axis ", axis, " of ", describe(input));
    return squeeze(slice(input, axis, static_cast<int64_t>((known->integer + extent) % extent), 1, 1), axis);
  }
  position = counted_from_start(position, extent);
  if (asserts)
    ir.emit(Opcode::Assert, {is_in_range(*this, position, extent)}, {},
            concat("the index is out of range for axis ", axis, " of ", describe(input)));
  Shape one = shape(input);
  one[axis] = 1;
  return squeeze(gather(input, broadcast_to(position, one), axis), axis);
}

Tensor KernelBuilder::gather(Tensor input, Tensor index, int64_t along) {
  if (!index.dtype.is_integer()) reject("the index of tl.gather must hold integers, not ", index.dtype);
  int axis = checked_axis(along, rank(input));
  Shape expected = shape(input);
  if (rank(input) == rank(index)) expected[axis] = shape(index)[axis];
  if (expected != shape(index))
    reject("cannot gather from ", describe(input), " with ", describe(index), ": all extents but that of axis ", axis,
           " must agree");
  ir::Type type(input.dtype.scalar(), expected);
  ir::Value found = ir.create(Opcode::Gather, {input.value, cast(index, int32).value}, type, {{Attr::Axis, axis}});
  return {ir.select(is_in_range(*this, index, shape(input)[axis]), found, ir.constant(type, 0)), input.dtype};
}

Tensors KernelBuilder::deal(Tensor input, int hands) {
  if (hands == 1) return {input};
  auto count = static_cast<int32_t>(ir::element_count(shape(input)));
  input = reshape(input, {count});
  if (count % hands != 0) input = concatenate(input, zeros({hands - count % hands}, input.dtype), 0);
  input = reshape(input, {shape(input)[0] / hands, hands});
  Tensors dealt;
  for (int hand = 0; hand < hands; ++hand) dealt.push_back(pick(input, 1, hand));
  return dealt;
}

Tensor KernelBuilder::collect(std::span<const Tensor> hands, const Shape& to) {
  if (hands.size() == 1) return hands[0];
  Tensor all = expand_dims(hands[0], 1);
  for (Tensor hand : hands.subspan(1)) all = concatenate(all, expand_dims(hand, 1), 1);
  all = reshape(all, {static_cast<int32_t>(ir::element_count(shape(all)))});
  return reshape(slice(all, 0, 0, ir::element_count(to), 1), to);
}

}  // namespace tegula::frontend
