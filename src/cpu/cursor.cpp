#include "cpu/cursor.h"

#include <algorithm>

#include "cpu/nibbles.h"
#include "llvm/arithmetic.h"
#include "llvm/vector_memory.h"

namespace tegula::cpu {
namespace {

using ir::Op;
using ir::Opcode;
using ir::Value;

/// Whether the selected lanes' addresses are adjacent, counting from the first lane's.
Reg are_adjacent(Reg addresses, Reg mask, Reg data) {
  Reg steps = addresses.emitter->ramp(int_lane(64), data.lanes(), data.lane().bits / 8);
  Reg in_line = equal(addresses, addresses.extract(0) + steps);
  return all_lanes(mask ? in_line | ~mask : in_line);
}

/// For lanes that all read one address.
Reg load_once(Reg address, Reg mask, Reg fill) {
  Reg element = load_lanes(address, mask ? ~all_lanes(~mask) : mask, fill.like(0));
  return mask ? select(mask, element, fill) : element;
}

}  // namespace

Cursor::Cursor(Frame& frame, ir::Shape shape, Place place, int lanes, Reg active, const Run* run)
    : frame_(frame), shape_(std::move(shape)), place_(std::move(place)), lanes_(lanes), active_(active), run_(run) {}

Reg Cursor::at(Value value) { return at(value, same_place(frame_.emitter, place_, shape_, frame_.shape(value))); }

Regs Cursor::at(std::span<const Value> values) {
  Regs vectors;
  for (Value value : values) vectors.push_back(at(value));
  return vectors;
}

Reg Cursor::known(Value tile, const Place& place) {
  for (const auto& [known_place, vector] : known_[tile.index])
    if (known_place == place) return vector;
  return {};
}

Reg Cursor::evaluate(Value value, const Place& place) {
  if (!frame_.is_tile(value)) return frame_.scalar(value);
  if (Reg vector = known(value, place)) return vector;
  if (Reg mask = mask_in_run(value, place)) return mask;
  const Op* op = frame_.recipe(value);
  Reg vector = op ? evaluate(*op, place) : frame_.buffer(value).read(place, lanes_, active_);
  known_[value.index].emplace_back(place, vector);
  return vector;
}

Reg Cursor::evaluate(const Op& op, const Place& place) {
  switch (op.code) {
    case Opcode::Iota: {
      Reg start = place[0].start.to_int(32);
      if (is_aligned_ && place[0] == place_[vector_axis(shape_)]) start = start & -lanes_;
      return start + frame_.emitter.ramp(int_lane(32), place[0].step != 0 ? lanes_ : 1, place[0].step);
    }
    case Opcode::Splat: return frame_.scalar(op.operands[0]);
    case Opcode::Load: return load(op, place);
    case Opcode::Gather:
      return frame_.buffer(op.operands[0])
          .read_indexed(place, op.get<int>(ir::Attr::Axis), at(op.operands[1], place), active_);
    case Opcode::Reshape:
      if (!keeps_order(frame_.function, op)) {
        const Buffer& source = frame_.buffer(op.operands[0]);
        return Buffer::dense(source.base, source.lane, frame_.shape(op.result())).read(place, lanes_, active_);
      }
      [[fallthrough]];
    case Opcode::Hint:
    case Opcode::Broadcast:
    case Opcode::Transpose:
    case Opcode::Slice: return evaluate(op.operands[0], frame_.source_place(op, place));
    default: {
      if (Reg found = looked_up(op.result(), place)) return found;
      if (const CostlySide* side = frame_.plan.costly_side(op)) evaluate_if_taken(*side, op, place);
      Regs operands;
      for (Value operand : op.operands) operands.push_back(evaluate(operand, place));
      return apply_elementwise(frame_.function, op, operands);
    }
  }
}

void Cursor::evaluate_if_taken(const CostlySide& side, const Op& select, const Place& place) {
  if (known(select.operands[side.operand], place)) return;
  Reg condition = evaluate(select.operands[0], place);
  int lanes = 1;
  for (Value input : side.inputs) lanes = std::max(lanes, evaluate(input, place).lanes());
  auto skip = [&] {
    Regs zeros;
    for (Value result : side.results) zeros.push_back(frame_.emitter.constant(frame_.lane(result), 0).splat(lanes));
    return zeros;
  };
  auto compute = [&] {
    Cursor within = *this;
    Regs vectors;
    for (Value result : side.results) vectors.push_back(within.evaluate(result, place).splat(lanes));
    return vectors;
  };
  Regs vectors = frame_.emitter.branch(all_lanes(side.operand == 1 ? ~condition : condition), skip, compute);
  for (size_t i = 0; i < vectors.size(); ++i) known_[side.results[i].index].emplace_back(place, vectors[i]);
}

Reg Cursor::looked_up(Value tile, const Place& place) {
  bool fills_registers = lanes_ % frame_.emitter.target().lanes == 0 && std::ranges::any_of(place, &Coordinate::step);
  std::optional<NibbleTable> table = fills_registers ? tabulate(frame_, tile) : std::nullopt;
  if (!table) return {};
  Lane lane = frame_.lane(tile);
  Reg entries = table->entries.bitcast(int_lane(lane.bits)).to_int(32, false);
  return look_up(entries, at(table->index, place).to_int(32, false)).to_int(lane.bits).bitcast(lane);
}

Reg Cursor::mask_in_run(Value value, const Place& place) const {
  if (run_ == nullptr) return {};
  for (const Run::Access& access : run_->accesses)
    if (access.mask && access.op->operands[1] == value &&
        place == same_place(frame_.emitter, place_, shape_, frame_.shape(value)))
      return access.mask;
  return {};
}

Reg Cursor::mask_of(const Op& access, const Place& place) {
  Reg mask = evaluate(access.operands[1], place);
  return both(mask.constant() == -1 ? Reg() : mask, active_);
}

Reg Cursor::address_in_run(const Op& op) const {
  if (run_ == nullptr || !run_->access(op).origin) return {};
  const Run::Access& access = run_->access(op);
  return access.origin.advanced(udiv(place_[vector_axis(shape_)].start, access.repeat) * access.step);
}

Reg Cursor::load(const Op& op, const Place& place) {
  if (run_ && run_->access(op).element) return run_->access(op).element;
  Reg fill = at(op.operands[2], place), mask = mask_of(op, place);
  if (Reg address = address_in_run(op)) {
    if (run_->access(op).is_dense) return load_lanes(address, mask, fill);
    auto strided = [&] {
      int repeat = run_->access(op).repeat;
      return Regs{repeated(load_strided(address, run_->access(op).step, fill.lane(), lanes_ / repeat), repeat)};
    };
    return mask ? frame_.emitter.branch(mask, strided, [&] { return Regs{fill}; })[0] : strided()[0];
  }

  Reg addresses = evaluate(op.operands[0], place);
  if (addresses.lanes() == 1) return load_once(addresses.to(address_lane), mask, fill);
  return frame_.emitter.branch(
      are_adjacent(addresses, mask, fill),
      [&] { return Regs{load_lanes(addresses.extract(0).to(address_lane), mask, fill)}; },
      [&] {
        return Regs{run_ ? gather_unrolled(addresses, mask, fill, frame_.arena.start())
                         : gather(addresses, mask, fill)};
      })[0];
}

void Cursor::store(const Op& op) {
  Reg value = at(op.operands[2]);
  Reg mask = run_ && run_->access(op).mask ? Reg() : mask_of(op, place_);
  if (Reg address = address_in_run(op)) {
    if (!run_->access(op).is_dense) return store_strided(address, run_->access(op).step, value);
    if (!run_->streams) return store_lanes(address, mask, value);
    frame_.emitter.branch(
        run_->streams, [&] { return frame_.emitter.store_streaming(address, value), Regs(); },
        [&] { return frame_.emitter.store(address, value), Regs(); });
    return;
  }

  Reg addresses = at(op.operands[0]);
  if (lanes_ == 1) return store_lanes(addresses.to(address_lane), mask, value);
  frame_.emitter.branch(
      are_adjacent(addresses, mask, value),
      [&] { return store_lanes(addresses.extract(0).to(address_lane), mask, value), Regs(); },
      [&] { return scatter(addresses, mask, value), Regs(); });
}

}  // namespace tegula::cpu
