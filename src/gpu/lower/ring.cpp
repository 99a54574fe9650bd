// Roles, rings and boxes. A ring within one role is copy groups and block barriers; one between roles has two
// mbarriers per slot, "full" and "empty".

#include "gpu/choose_boxes.h"
#include "gpu/dot_layouts.h"
#include "gpu/lower/lowering.h"
#include "gpu/rings.h"
#include "support/error.h"

namespace tegula::gpu::lower {
namespace {

using namespace ir;

constexpr int barrier_bytes = 8;
constexpr int first_turn_barrier = 2;

Value full_barrier(Lowering& lowering, const Op& ring, Value slot) {
  Builder& builder = lowering.builder;
  return builder.add(builder.apply_constant(Opcode::Mul, slot, barrier_bytes),
                     lowering.shared_address(ring.get(Attr::Offset)));
}

Value empty_barrier(Lowering& lowering, const Op& ring, Value slot) {
  return lowering.builder.apply_constant(Opcode::Add, full_barrier(lowering, ring, slot),
                                         ring.get(Attr::Stages) * barrier_bytes);
}

Value elect(Lowering& lowering) { return lowering.builder.create(Opcode::Elect, {}, Scalar::I1); }

void set_up_barriers(Lowering& lowering, const Op& ring) {
  Builder& builder = lowering.builder;
  Value is_first = builder.compare(Compare::Eq, lowering.thread_id(), builder.i32(0));
  for (int stage = 0; stage < ring.get(Attr::Stages); ++stage) {
    Value slot = builder.i32(stage);
    builder.emit(Opcode::MbarrierInit, {full_barrier(lowering, ring, slot), is_first}, {{Attr::Count, 1}});
    builder.emit(Opcode::MbarrierInit, {empty_barrier(lowering, ring, slot), is_first},
                 {{Attr::Count, ring.get(Attr::Warps)}});
  }
}

void lower_roles(Lowering& lowering, const Op& op) {
  Builder& builder = lowering.builder;
  SmallVector<int32_t> registers = op.attributes.list(Attr::Registers);
  Attributes uniform{{Attr::Uniform, true}};
  lowering.target.warps += op.get<int>(Attr::Warps);
  Value first_producer = builder.i32(lowering.team.warps);
  Value prefetches = builder.compare(Compare::Eq, lowering.thread_id(), builder.i32(lowering.team.threads()));
  lowering.source.walk([&](const Op& copy) {
    if (copy.code == Opcode::CopyBox || copy.code == Opcode::BoxStore)
      builder.emit(Opcode::PrefetchTensorMap, {lowering.tensor_map(copy.get(Attr::Id)), prefetches});
  });
  builder.emit(Opcode::FenceProxy);
  builder.emit(Opcode::SyncThreads, {builder.i32(0)}, {{Attr::Count, lowering.target.warps * lowering.team.lanes}});
  auto produce = [&] {
    if (!registers.empty()) builder.emit(Opcode::ShrinkRegisters, {}, {{Attr::Registers, registers[1]}});
    builder.when(
        builder.compare(Compare::Eq, lowering.uniform_warp, first_producer),
        [&] { lowering.lower_block(op.regions[1], {}); }, uniform);
    return Values();
  };
  auto consume = [&] {
    if (!registers.empty()) builder.emit(Opcode::GrowRegisters, {}, {{Attr::Registers, registers[0]}});
    lowering.lower_block(op.regions[0], {});
    if (lowering.has_box_stores) builder.emit(Opcode::TensorStoreWait);
    return Values();
  };
  builder.branch(builder.compare(Compare::UGe, lowering.uniform_warp, first_producer), produce, consume, uniform);
}

/// One instruction per slab, and per 256 rows of it. `rest` holds the operands between the predicate and the
/// coordinates.
void copy_boxes(Lowering& lowering, const Op& op, Opcode instruction, Value predicate, const Values& rest,
                std::span<const Value> coordinates) {
  Builder& builder = lowering.builder;
  const Type& tile = lowering.source.type(op.operands[0]);
  int axis = op.get<int>(Attr::Axis);
  auto [columns, rows] = box_of(tile, axis);
  for (uint32_t column = 0; column < tile.shape[axis]; column += columns) {
    for (uint32_t row = 0; row < tile.shape[1 - axis]; row += rows) {
      Values operands{lowering.scalar(op.operands[0]), predicate};
      operands.append(rest);
      for (size_t i = 0; i < coordinates.size(); ++i)
        operands.push_back(builder.apply_constant(Opcode::Add, lowering.scalar(coordinates[i]),
                                                  i == 0   ? column
                                                  : i == 1 ? row
                                                           : 0));
      int64_t offset = (int64_t{column} * tile.shape[1 - axis] + int64_t{row} * columns) * stored_bytes(tile);
      builder.emit(instruction, operands, {{Attr::SharedOffset, offset}});
    }
  }
}

void store_box(Lowering& lowering, const Op& op) {
  Builder& builder = lowering.builder;
  auto by_first_warp = [&] {
    copy_boxes(lowering, op, Opcode::TensorStore, elect(lowering), {lowering.tensor_map(op.get(Attr::Id))},
               op.operands.from(1));
    builder.emit(Opcode::TensorStoreCommit);
  };
  builder.when(builder.compare(Compare::Eq, lowering.uniform_warp, builder.i32(0)), by_first_warp,
               {{Attr::Uniform, true}});
}

/// Each warp group waits at a barrier of its own, at which the other only arrives.
void lower_turn(Lowering& lowering, const Op& op) {
  Builder& builder = lowering.builder;
  bool takes = op.code == Opcode::TakeTurn;
  Value group = builder.apply_constant(Opcode::UDiv, lowering.uniform_warp, group_warps);
  Value barrier = builder.apply_constant(Opcode::Xor, group, first_turn_barrier + (takes ? 0 : 1));
  int64_t only = op.get(Attr::Id);
  builder.when(only == 0 ? builder.boolean(true) : builder.compare(Compare::Eq, group, builder.i32(only - 1)),
               [&] {
                 builder.emit(takes ? Opcode::SyncThreads : Opcode::ArriveThreads, {barrier},
                              {{Attr::Count, lowering.team.threads()}});
               },
               {{Attr::Uniform, true}});
}

/// Whether ordinary loads, and not only tensor cores, read a ring's slots.
bool is_read_by_threads(const Function& source, const Op& ring) {
  bool is_read = false;
  source.walk([&](const Op& op) {
    if (op.code != Opcode::FromShared && op.code != Opcode::Dot) return;
    for (Value operand : op.operands)
      is_read |= source.type(operand).storage == Storage::Shared && &shared_owner(source, operand) == &ring;
  });
  return is_read;
}

void step_between_roles(Lowering& lowering, const Op& op, const Op& ring) {
  Builder& builder = lowering.builder;
  Value slot = lowering.scalar(op.operands[1]);
  Value last = lowering.scalar(op.operands[2]);
  if (op.code == Opcode::RingWait)
    return builder.emit(Opcode::MbarrierWait, {full_barrier(lowering, ring, slot), last});
  if (op.code == Opcode::RingAcquire) {
    // A new barrier counts as having just ended a phase of parity 1, so the first turn does not wait.
    builder.emit(Opcode::MbarrierWait,
                 {empty_barrier(lowering, ring, slot), builder.apply_constant(Opcode::Xor, last, 1)});
    return builder.emit(Opcode::MbarrierArrive, {full_barrier(lowering, ring, slot), elect(lowering)}, op.attributes);
  }
  if (is_read_by_threads(lowering.source, ring)) {
    builder.emit(Opcode::FenceProxy);
    builder.emit(Opcode::SyncWarp);
  }
  builder.emit(Opcode::MbarrierArrive, {empty_barrier(lowering, ring, slot),
                                        lowering.both(lowering.is_first_copy(lowering.team.lanes - 1), last)});
}

void step_within_role(Lowering& lowering, const Op& op) {
  if (op.code == Opcode::RingCommit) return lowering.builder.emit(Opcode::CopyAsyncCommit);
  if (op.code == Opcode::RingWait) {
    lowering.builder.emit(Opcode::CopyAsyncWait, {}, op.attributes);
    if (lowering.has_group_dots) lowering.builder.emit(Opcode::FenceProxy);
  }
  lowering.synchronize();
}

}  // namespace

void lower_ring_op(Lowering& lowering, const Op& op) {
  Builder& builder = lowering.builder;
  auto ring_at = [&](size_t operand) -> const Op& { return *lowering.source.definition(op.operands[operand]); };
  switch (op.code) {
    case Opcode::Roles: return lower_roles(lowering, op);
    case Opcode::TakeTurn:
    case Opcode::PassTurn: return lower_turn(lowering, op);
    case Opcode::BoxStore: return store_box(lowering, op);
    case Opcode::Ring: return is_between_roles(op) ? set_up_barriers(lowering, op) : void();
    case Opcode::RingSlot: {
      Value start = builder.apply_constant(Opcode::Mul, lowering.scalar(op.operands[1]), ring_at(0).get(Attr::Bytes));
      Value first = lowering.shared_address(ring_at(0).get(Attr::SharedOffset) + op.get(Attr::Offset));
      return lowering.define(op.result(), {builder.add(start, first)});
    }
    case Opcode::CopyBox: {
      Value barrier = full_barrier(lowering, ring_at(1), lowering.scalar(op.operands[2]));
      return copy_boxes(lowering, op, Opcode::TensorLoad, elect(lowering),
                        {lowering.tensor_map(op.get(Attr::Id)), barrier}, op.operands.from(3));
    }
    case Opcode::RingAcquire:
    case Opcode::RingCommit:
    case Opcode::RingWait:
    case Opcode::RingRelease:
      return is_between_roles(ring_at(0)) ? step_between_roles(lowering, op, ring_at(0))
                                          : step_within_role(lowering, op);
    default: TEGULA_UNREACHABLE();
  }
}

}  // namespace tegula::gpu::lower
