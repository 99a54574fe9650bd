#include "cpu/accumulators.h"

#include <algorithm>
#include <numeric>

#include "cpu/nest.h"
#include "ir/search.h"
#include "support/bits.h"

namespace tegula::cpu {
namespace {

using ir::Op;
using ir::Opcode;
using ir::Value;

/// Such an op wants all the registers for itself, and takes far longer than an accumulator's way to memory.
bool needs_all_registers(const Op& op) {
  return op.code == Opcode::Dot || op.code == Opcode::Call || info(op.code).rule == ir::TypeRule::Loop;
}

/// Whether a variable reaches nothing but its update, and that only through element-wise ops that are fused into it.
bool only_feeds(const Frame& frame, Value variable, const Op& update) {
  ir::Values reached{variable};
  int64_t other_uses = frame.plan.uses(variable);
  for (ir::OpId id : frame.function.block(update.block).ops) {
    const Op& op = frame.function.op(id);
    auto uses = std::ranges::count_if(op.operands, [&](Value tile) { return std::ranges::count(reached, tile) != 0; });
    if (uses == 0) continue;
    other_uses -= uses;
    if (!has_trait(op.code, ir::Elementwise)) return false;
    if (id == update.id) return other_uses == 0;
    if (frame.plan.is_stored(op.result())) return false;
    reached.push_back(op.result());
    other_uses += frame.plan.uses(op.result());
  }
  return false;
}

std::vector<Place> places_of_vectors(Emitter& emitter, const ir::Shape& shape, int lanes) {
  std::vector<Place> places;
  for (int64_t first = 0; first < ir::element_count(shape); first += lanes) {
    places.push_back(place_of(shape, emitter.index(first)));
    places.back()[vector_axis(shape)].step = 1;
  }
  return places;
}

}  // namespace

Accumulators::Accumulators(Frame& frame, const Op& loop, std::span<const Value> variables,
                           std::span<const Value> updates)
    : frame_(frame) {
  if (ir::any_op(frame.function, loop.regions[0], needs_all_registers)) return;
  const Target& target = frame.emitter.target();
  int64_t free_registers = target.registers / 2;
  for (size_t i = 0; i < variables.size(); ++i) {
    const Op* update = frame.function.definition(updates[i]);
    if (!frame.is_tile(variables[i]) || update == nullptr || update->block != loop.regions[0]) continue;
    const ir::Shape& shape = frame.shape(variables[i]);
    int extent = shape[vector_axis(shape)], lanes = std::gcd(extent, target.lanes);
    int64_t vectors = ir::element_count(shape) / lanes;
    int64_t registers = vectors * ceil_div(int64_t{lanes} * frame.lane(variables[i]).bits, int64_t{32} * target.lanes);
    bool fits = lanes > 1 && lanes == std::min(extent, target.lanes) && registers <= free_registers &&
                vectors * frame.plan.nest_cost(*update) <= Plan::nest_budget;
    if (!fits || frame.tails.bound(*update) || frame.plan.uses(updates[i]) != 1 ||
        !only_feeds(frame, variables[i], *update))
      continue;
    free_registers -= registers;
    held_.push_back({variables[i], updates[i], lanes, places_of_vectors(frame.emitter, shape, lanes)});
    held_.back().state = read_buffer(held_.back());
  }
}

Regs Accumulators::state() const {
  Regs all;
  for (const Held& held : held_) all.append(held.state);
  return all;
}

void Accumulators::assign(std::span<const Reg> state) {
  for (Held& held : held_) {
    held.state = state.first(held.state.size());
    state = state.subspan(held.state.size());
  }
}

/// The state in which the vectors hold the value.
Regs Accumulators::read_buffer(const Held& held) const {
  Regs state;
  for (const Place& place : held.places) state.push_back(frame_.buffer(held.variable).read(place, held.lanes));
  state.push_back(frame_.emitter.boolean(true));
  return state;
}

void Accumulators::write_buffer(const Held& held) const {
  frame_.emitter.when(held.state.back(), [&] {
    for (size_t i = 0; i < held.places.size(); ++i) frame_.buffer(held.variable).write(held.places[i], held.state[i]);
  });
}

void Accumulators::write_buffers() const {
  for (const Held& held : held_) write_buffer(held);
}

bool Accumulators::is_update(Value tile) const { return std::ranges::count(held_, tile, &Held::update) != 0; }

/// The code is unrolled only for the usual case, in which each row of each load is one run. Otherwise the accumulator
/// moves to its buffer, for ordinary loops to update, and stays there until the case is usual again.
void Accumulators::update(Value tile) {
  Held& held = *std::ranges::find(held_, tile, &Held::update);
  const Buffer& buffer = frame_.buffer(held.variable);
  size_t in_row = buffer.shape[vector_axis(buffer.shape)] / held.lanes;
  SmallVector<const Op*> loads = frame_.sources({&tile, 1}).loads;
  std::vector<Run> runs;
  Reg all_plain = frame_.emitter.boolean(true);
  for (size_t i = 0; i < held.places.size(); i += in_row) {
    Reg end = frame_.emitter.index(buffer.shape[vector_axis(buffer.shape)]);
    auto [run, is_plain] = measure_plain_row(frame_, loads, buffer.shape, held.places[i], end, held.lanes);
    runs.push_back(run);
    all_plain = all_plain & is_plain;
  }
  auto unrolled = [&] {
    Regs state = held.state;
    if (!loads.empty())
      state = frame_.emitter.branch(state.back(), [&] { return state; }, [&] { return read_buffer(held); });
    for (size_t i = 0; i < held.places.size(); ++i) {
      Cursor cursor(frame_, buffer.shape, held.places[i], held.lanes, {}, &runs[i / in_row]);
      cursor.define(held.variable, state[i]);
      state[i] = cursor.at(tile);
    }
    state.back() = frame_.emitter.boolean(true);
    return state;
  };
  auto in_loops = [&] {
    write_buffer(held);
    fill(frame_, buffer, tile);
    Regs state = held.state;
    state.back() = frame_.emitter.boolean(false);
    return state;
  };
  held.state = loads.empty() ? unrolled() : frame_.emitter.branch(all_plain, unrolled, in_loops);
  frame_.buffer(tile) = buffer;
}

}  // namespace tegula::cpu
