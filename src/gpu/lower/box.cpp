// Copies of boxes between global and shared memory, by the copy engine.

#include <algorithm>

#include "gpu/lower/lowering.h"
#include "gpu/tma/box_shapes.h"

namespace tegula::gpu::lower {
namespace {

using namespace ir;

/// The coordinates of a box that starts so many columns and rows into the tile.
Values moved(Lowering& lowering, std::span<const Value> coordinates, Value columns, Value rows) {
  Values at;
  for (Value coordinate : coordinates) at.push_back(lowering.scalar(coordinate));
  at[0] = lowering.builder.add(at[0], columns);
  at[1] = lowering.builder.add(at[1], rows);
  return at;
}

Value map_in_room(Lowering& lowering, Value room, int64_t id) {
  int64_t place = std::ranges::find(lowering.remade_maps, id) - lowering.remade_maps.begin();
  Value address = lowering.builder.apply_constant(Opcode::Add, room, place * tensor_map_bytes);
  return lowering.builder.cast(Opcode::Bitcast, address, Scalar::Ptr);
}

/// One instruction per slab, and per 256 rows of it. The blocks of a pair take turns at those that they share.
void load_boxes(Lowering& lowering, const Op& op) {
  Builder& builder = lowering.builder;
  const Type& tile = lowering.source.type(op.operands[0]);
  const Op& ring = *lowering.source.definition(op.operands[1]);
  Value slot = lowering.scalar(op.operands[2]);
  int axis = op.get<int>(Attr::Axis);
  Values coordinates = op.operands.from(4);
  Value map = lowering.tensor_map(op.get(Attr::Id));
  if (op.get(Attr::Remade)) {
    map = map_in_room(lowering, lowering.scalar(coordinates.back()), op.get(Attr::Id));
    coordinates.pop_back();
  }
  auto load_all = [&](bool is_shared) {
    auto [columns, rows] = loaded_box(tile, axis);
    Value turn = builder.apply(Opcode::Xor, {slot, builder.apply(Opcode::ProgramId, {})});
    Value is_due = builder.resize(builder.apply_constant(Opcode::And, turn, 1), Scalar::I1);
    Value elected = lowering.elect_producer(ring);
    for (uint32_t column = 0; column < tile.shape[axis]; column += columns) {
      for (uint32_t row = 0; row < tile.shape[1 - axis]; row += rows) {
        Values operands{lowering.scalar(op.operands[0]), is_shared ? lowering.both(elected, is_due) : elected, map,
                        lowering.full_barrier(ring, slot)};
        operands.append(moved(lowering, coordinates, builder.i32(column), builder.i32(row)));
        int64_t offset = (int64_t{column} * tile.shape[1 - axis] + int64_t{row} * columns) * stored_bytes(tile);
        builder.emit(Opcode::TensorLoad, operands, {{Attr::SharedOffset, offset}, {Attr::Multicast, is_shared}});
        is_due = builder.logical_not(is_due);
      }
    }
    return Values();
  };
  builder.branch(
      lowering.scalar(op.operands[3]), [&] { return load_all(true); }, [&] { return load_all(false); },
      {{Attr::Uniform, true}});
}

void store_own_boxes(Lowering& lowering, const Op& op) {
  Builder& builder = lowering.builder;
  const Type& tile = lowering.source.type(op.operands[0]);
  Layout layout = lowering.layout(op.operands[0]);
  StoredBoxes plan = plan_stored_boxes(lowering.source, op);
  int axis = op.get<int>(Attr::Axis);
  auto column_of = [&](uint32_t index) {
    return (index & axis_mask(tile.shape, axis)) / axis_stride(tile.shape, axis);
  };
  auto row_of = [&](uint32_t index) {
    return (index & ~axis_mask(tile.shape, axis)) / axis_stride(tile.shape, 1 - axis);
  };
  auto bytes_of = [&](uint32_t index) { return apply_bases(plan.offsets, index) * stored_bytes(tile); };
  // What a function of the index gives for this warp's first element, plus for that index.
  auto at = [&](const auto& function, uint32_t index) {
    Layout::Bases bases = layout.warps;
    for (uint32_t& basis : bases) basis = function(basis);
    return builder.apply_constant(Opcode::Add, lowering.apply_bases(bases, lowering.uniform_warp), function(index));
  };

  for_subsets(plan.round_mask, [&](uint32_t round) {
    builder.emit(Opcode::TensorStoreWait);
    builder.emit(Opcode::SyncWarp);
    lowering.store_tile(lowering.registers(op.operands[0]), layout, lowering.scratch(op), plan.offsets,
                        register_of(layout, plan.round_mask), register_of(layout, round));
    builder.emit(Opcode::FenceProxy);
    builder.emit(Opcode::SyncWarp);
    Value elected = lowering.elect();
    for_subsets(plan.box_mask & ~plan.round_mask, [&](uint32_t box) {
      Values operands{builder.add(lowering.scratch(op), at(bytes_of, box)), elected,
                      lowering.tensor_map(op.get(Attr::Id))};
      operands.append(moved(lowering, op.operands.from(1), at(column_of, round | box), at(row_of, round | box)));
      builder.emit(Opcode::TensorStore, operands);
    });
    builder.emit(Opcode::TensorStoreCommit);
  });
}

void store_boxes(Lowering& lowering, const Op& op) {
  Builder& builder = lowering.builder;
  if (op.get(Attr::Complete)) {
    builder.emit(Opcode::TensorStoreWait, {}, {{Attr::Complete, true}});
    lowering.synchronize();
  }
  uint32_t copies = copy_bits(lowering.layout(op.operands[0])) / lowering.team.lanes;
  Value copy = builder.apply_constant(Opcode::And, lowering.uniform_warp, copies);
  builder.when(builder.compare(Compare::Eq, copy, builder.i32(0)), [&] { store_own_boxes(lowering, op); },
               {{Attr::Uniform, true}});
}

/// The room is zero in all threads but the one that has claimed it.
void remake_maps(Lowering& lowering, const Op& op) {
  constexpr int fields = 4;
  Builder& builder = lowering.builder;
  Value elected = lowering.elect_lead_producer();
  Value room = lowering.scalar(op.operands[0]);
  Value claims = lowering.both(elected, builder.compare(Compare::Eq, room, builder.i64(0)));
  Attributes count{{Attr::Count, lowering.remade_maps.size()}};
  room = builder.add(room, builder.create(Opcode::ClaimTensorMaps, {claims}, Scalar::I64, count));
  Values fenced{elected};
  const Value* field = op.operands.begin() + 1;
  for (int32_t id : op.attributes.list(Attr::Id)) {
    Values operands{map_in_room(lowering, room, id), elected, lowering.tensor_map(id)};
    for (int i = 0; i < fields; ++i) operands.push_back(lowering.scalar(*field++));
    builder.emit(Opcode::RewriteTensorMap, operands);
    fenced.push_back(operands[0]);
  }
  builder.emit(Opcode::FenceTensorMaps, fenced);
  lowering.define(op.result(), {room});
}

void return_room(Lowering& lowering, const Op& op) {
  Builder& builder = lowering.builder;
  Value room = lowering.scalar(op.operands[0]);
  builder.emit(Opcode::ReturnTensorMaps, {room, builder.compare(Compare::Ne, room, builder.i64(0))},
               {{Attr::Count, lowering.remade_maps.size()}});
}

}  // namespace

void lower_box_op(Lowering& lowering, const Op& op) {
  switch (op.code) {
    case Opcode::CopyBox: return load_boxes(lowering, op);
    case Opcode::RemakeMaps: return remake_maps(lowering, op);
    case Opcode::ReturnRoom: return return_room(lowering, op);
    default: return store_boxes(lowering, op);
  }
}

}  // namespace tegula::gpu::lower
