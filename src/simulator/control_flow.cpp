#include "simulator/control_flow.h"

#include <memory>

#include "support/bits.h"

namespace tegula::simulator {
namespace {

using ir::Opcode;

void deliver_results(Warp& warp, std::span<const uint32_t> from, Lanes lanes) {
  const Slots& to = warp.stack.back().owner->out;
  for (size_t i = 0; lanes != 0 && i < to.size(); ++i) {
    const Register& source = warp.registers[from[i]];
    Register& target = warp.registers[to[i]];
    target.stamp = source.stamp;
    for_lanes(lanes, [&](int lane) { target[lane] = source[lane]; });
  }
}

void begin(Warp& warp, size_t region, Lanes lanes) {
  Frame& frame = warp.stack.back();
  frame.next = frame.owner->regions[region].steps.data();
  warp.active = lanes;
}

void finish(Warp& warp) {
  warp.active = warp.stack.back().outer;
  warp.stack.pop_back();
}

Lanes lanes_that_go_on(const Warp& warp, const Frame& loop) {
  if (loop.owner->op->code == Opcode::While) return warp.where(0);
  const Register& count = warp.registers[loop.owner->in[0]];
  int width = bit_width(warp.function->type(loop.owner->op->operands[0]).element);
  Lanes lanes = 0;
  for_lanes(warp.active, [&](int lane) { lanes |= loop.iteration < sign_extend(count[lane], width) ? only(lane) : 0; });
  return lanes;
}

/// At a loop or at its yield. Both end in the carried values, and in a `while` both begin with the condition.
void iterate(Warp& warp) {
  Frame& loop = warp.stack.back();
  size_t count = loop.owner->out.size();
  std::span<const uint32_t> carried = warp.step->in.from(warp.step->in.size() - count);
  Lanes staying = lanes_that_go_on(warp, loop);
  deliver_results(warp, carried, warp.active & ~staying);
  if (staying == 0) return finish(warp);

  // The values may trade places, so all are read before any is written.
  auto saved = std::make_unique_for_overwrite<uint64_t[]>(count * warp.lanes);
  std::vector<Register> next;
  next.reserve(count);
  for (uint32_t slot : carried) {
    next.push_back({&saved[next.size() * warp.lanes], warp.lanes, warp.registers[slot].stamp});
    next.back().copy_words(warp.registers[slot]);
  }
  const uint32_t* argument = loop.owner->regions[0].arguments.data();
  if (loop.owner->op->code == Opcode::For) {
    Register& index = warp.registers[*argument++];
    index.fill(loop.iteration++);
    index.stamp = Register::plain;
  }
  for (const Register& value : next) {
    Register& target = warp.registers[*argument++];
    target.copy_words(value);
    target.stamp = value.stamp;
  }
  begin(warp, 0, staying);
}

}  // namespace

void enter_region(Warp& warp) {
  warp.stack.push_back({.owner = warp.step, .outer = warp.active});
  if (warp.op().code != Opcode::If) return iterate(warp);
  Lanes taken = warp.where(0);
  if (taken == 0) return begin(warp, 1, warp.active);
  if (taken != warp.active && warp.op().get(ir::Attr::Uniform)) warp.fault("the lanes disagree at a uniform branch");
  warp.stack.back().otherwise = warp.active & ~taken;
  begin(warp, 0, taken);
}

void leave_region(Warp& warp) {
  Frame& frame = warp.stack.back();
  if (!frame.owner) return finish(warp);
  if (frame.owner->op->code != Opcode::If) return iterate(warp);
  deliver_results(warp, warp.step->in, warp.active);
  if (frame.otherwise == 0) return finish(warp);
  begin(warp, 1, std::exchange(frame.otherwise, 0));
}

}  // namespace tegula::simulator
