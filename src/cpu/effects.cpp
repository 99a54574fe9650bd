#include "cpu/effects.h"

#include <algorithm>

#include "cpu/arithmetic.h"
#include "cpu/library.h"
#include "cpu/nest.h"
#include "cpu/overlap.h"
#include "support/text.h"

namespace tegula::cpu {
namespace {

using ir::Attr;
using ir::Combine;
using ir::Op;

/// Runs an access for one selected element after another; `access` takes the operands and gives the result.
void access_elements(Frame& frame, const Op& op, const std::function<Reg(const Regs&)>& access) {
  Buffer results = frame.is_tile(op.result()) ? frame.allocate(op.result()) : Buffer();
  auto step = [&](Cursor& cursor) {
    Regs in = cursor.at(op.operands);
    in[0] = in[0].to(address_lane);
    Reg unselected = op.code == ir::Opcode::Load ? in[2] : in[2].like(0);
    Reg result = frame.emitter.branch(in[1], [&] { return Regs{access(in)}; }, [&] { return Regs{unselected}; })[0];
    if (results) return cursor.write(results, result);
    frame.scalar(op.result()) = result;
  };
  for_each_vector(frame, op.operands, step, 1);
  frame.buffer(op.result()) = results;
}

Reg combine_floats_atomically(const Op& op, ir::Scalar format, Reg address, Reg value) {
  Emitter& emitter = *address.emitter;
  Lane word = int_lane(value.lane().bits);
  return emitter.repeat({emitter.load(address, value.lane(), 1, true)}, [&](const Regs& expected) {
    Reg combined = combine_floats(op.get<Combine>(Attr::Combine), format, expected[0], value);
    Reg found = emitter.compare_exchange(op.get<ir::Ordering>(Attr::Ordering), address, expected[0], combined);
    return Regs{found, unequal(found.bitcast(word), expected[0].bitcast(word))};
  })[0];
}

}  // namespace

void lower_store(Frame& frame, const Op& op) {
  const ir::Type& type = frame.function.type(op.operands[2]);
  auto store = [&](Reg may_stream) {
    build(frame, {.shape = frame.shape(op.operands[0]),
                  .inputs = op.operands,
                  .store = &op,
                  .may_stream = may_stream,
                  .step = [&](Cursor& cursor, const Regs&) { return cursor.store(op), Regs(); }});
    return Regs();
  };
  SmallVector<const Op*> loads = frame.sources(op.operands).loads;
  // Where the store may overlap the loads that are fused into it, they all finish first.
  auto load_then_store = [&] {
    std::ranges::sort(loads, {}, [&](const Op* load) { return frame.plan.position(*load); });
    for (const Op* load : loads) {
      const ir::Shape& shape = frame.shape(load->result());
      if (!frame.pending.empty() && frame.pending[0].buffer.shape != shape) flush(frame);
      frame.pending.push_back(
          {load->result(), frame.arena.allocate(frame.lane(load->result()), shape, frame.plan.position(op))});
    }
    flush(frame);
    return store({});
  };
  auto fused = [&] { return store(frame.streaming_bytes <= type.elements() * byte_width(type.element)); };
  frame.emitter.branch(loads.empty() ? frame.emitter.boolean(true) : are_disjoint(frame, op, loads), fused,
                       load_then_store);
}

void lower_volatile_load(Frame& frame, const Op& op) {
  access_elements(frame, op, [&](const Regs& in) { return frame.emitter.load(in[0], in[2].lane(), 1, true); });
}

void lower_atomic(Frame& frame, const Op& op) {
  auto how = op.get<Combine>(Attr::Combine);
  auto ordering = op.get<ir::Ordering>(Attr::Ordering);
  access_elements(frame, op, [&](const Regs& in) {
    if (op.code == ir::Opcode::CompareExchange) return frame.emitter.compare_exchange(ordering, in[0], in[3], in[2]);
    if (how == Combine::FAdd || how == Combine::FMin || how == Combine::FMax)
      return combine_floats_atomically(op, frame.function.type(op.result()).element, in[0], in[2]);
    return frame.emitter.atomic(how, ordering, in[0], in[2]);
  });
}

void lower_assert(Frame& frame, const Op& op) {
  Reg message = frame.emitter.text(concat(frame.function.describe(op.location), '\0', op.text));
  for_each_vector(frame, op.operands, [&](Cursor& cursor) {
    Reg holds = cursor.at(op.operands[0]);
    frame.emitter.finish_if(~all_lanes(cursor.active() ? holds | ~cursor.active() : holds), message);
  });
}

void lower_print(Frame& frame, const Op& op) {
  auto step = [&](Cursor& cursor) {
    Regs in = cursor.at(op.operands);
    frame.emitter.when(in[0], [&] { call_print(frame.emitter, frame.function, op, in.from(1)); });
  };
  for_each_vector(frame, op.operands, step, 1);
}

}  // namespace tegula::cpu
