// Making tiles, converting them and changing their shapes.

#include <utility>

#include "frontend/builtins/call.h"

namespace tegula::frontend {
namespace {

template <ir::Opcode code>
Value grid_query(Call& call) {
  int64_t axis = call["axis"].integer();
  if (axis < 0 || axis > 2) call["axis"].refuse("0, 1 or 2");
  return Tensor{call.builder.ir.apply(code, {}, {{ir::Attr::Axis, axis}}), int32};
}

Value cast(Call& call) {
  Tensor input = call["input"].tensor();
  DType to = call["dtype"].dtype();
  if (call["bitcast"].flag()) return call.builder.bitcast(input, to);
  Given rounding = call["fp_downcast_rounding"];
  bool narrows = input.dtype.is_float() && to.is_float() && to.bits() < input.dtype.bits();
  auto mode = static_cast<ir::Rounding>(rounding.choice({"rtne", "rtz"}));
  if (rounding && !narrows && input.dtype != to)
    reject("fp_downcast_rounding applies only to a conversion to a narrower float, not from ", input.dtype, " to ", to);
  return call.builder.cast(input, to, mode);
}

Value reshape(Call& call) {
  Tensor input = call["input"].tensor();
  Integers extents = call["shape"].integers();
  for (int64_t& open : extents) {
    if (open != -1) continue;
    open = 1;
    open = std::max<int64_t>(
        ir::element_count(call.builder.shape(input)) / ir::element_count(KernelBuilder::checked_shape(extents)), 1);
  }
  return call.builder.reshape(input, KernelBuilder::checked_shape(extents));
}

Value transpose(Call& call) {
  Tensor input = call["input"].tensor();
  Integers axes = call["dims"].integers();
  if (axes.empty()) {
    int rank = call.builder.rank(input);
    if (rank < 2) reject("a transpose needs at least two axes, but this is ", call.builder.describe(input));
    for (int axis = 0; axis < rank; ++axis) axes.push_back(axis);
    std::swap(axes[rank - 2], axes[rank - 1]);
  }
  return call.builder.permute(input, axes);
}

Value broadcast(Call& call) {
  Tensors both{call["input"].tensor(), call["other"].tensor()};
  call.builder.broadcast_together(both);
  return Value::tuple(both);
}

Value join_pair(Call& call) {
  Tensor both[] = {call["a"].tensor(), call["b"].tensor()};
  call.builder.broadcast_together(both);
  for (Tensor& side : both) side = call.builder.expand_dims(side, -1);
  return call.builder.concatenate(both[0], both[1], -1);
}

Value split_pair(Call& call) {
  Tensor pairs = call["a"].tensor();
  int last = call.builder.rank(pairs) - 1;
  if (last < 0 || call.builder.shape(pairs)[last] != 2) call["a"].refuse("a tile whose last extent is 2");
  return Value::tuple(Tensors{call.builder.pick(pairs, last, 0), call.builder.pick(pairs, last, 1)});
}

template <ir::Attr key>
Value hint(Call& call) {
  Integers values = call["values"].integers();
  if (call["input"].value.number()) return call["input"].value;
  return call.builder.hint(call["input"].tensor(), key, values);
}

}  // namespace

void add_shape_builtins(BuiltinTable& table) {
  table.add("program_id", "axis", grid_query<ir::Opcode::ProgramId>);
  table.add("num_programs", "axis", grid_query<ir::Opcode::NumPrograms>);
  table.add("to_tensor", "x", [](Call& call) -> Value { return call["x"].tensor(); });
  table.add("arange", "start, end",
            [](Call& call) -> Value { return call.builder.arange(call["start"].integer(), call["end"].integer()); });
  table.add("full", "shape, value, dtype", [](Call& call) -> Value {
    return call.builder.full(call["shape"].shape(), call["value"].operand(), call["dtype"].dtype());
  });
  table.add("cast", "input, dtype, fp_downcast_rounding=None, bitcast=False", cast);

  table.add("broadcast", "input, other", broadcast);
  table.add("broadcast_to", "input, *shape", [](Call& call) -> Value {
    return call.builder.broadcast_to(call["input"].tensor(), call["shape"].shape());
  });
  table.add("expand_dims", "input, axis", [](Call& call) -> Value {
    return call.builder.expand_dims(call["input"].tensor(), call["axis"].integers());
  });
  table.add("squeeze", "x, dim", [](Call& call) -> Value {
    Tensor x = call["x"].tensor();
    return call.builder.squeeze(x, KernelBuilder::checked_axis(call["dim"].integer(), call.builder.rank(x)));
  });
  table.add("reshape", "input, *shape, can_reorder=False", reshape);
  table.add("view", "input, *shape", reshape);
  table.add("trans", "input, *dims", transpose);
  table.add("permute", "input, *dims", transpose);
  table.add("cat", "input, other, can_reorder=False, dim=0", [](Call& call) -> Value {
    return call.builder.concatenate(call["input"].tensor(), call["other"].tensor(), call["dim"].integer());
  });
  table.add("join", "a, b", join_pair);
  table.add("split", "a", split_pair);
  table.add("gather", "src, index, axis", [](Call& call) -> Value {
    return call.builder.gather(call["src"].tensor(), call["index"].tensor(), call["axis"].integer());
  });

  table.add("multiple_of", "input, values", hint<ir::Attr::Divisibility>);
  table.add("max_contiguous", "input, values", hint<ir::Attr::Contiguity>);
  table.add("max_constancy", "input, values", hint<ir::Attr::Constancy>);
}

}  // namespace tegula::frontend
