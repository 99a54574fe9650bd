#include "cpu/frame.h"

namespace tegula::cpu {

using ir::Attr;
using ir::Opcode;

Frame::Frame(const ir::Function& function, Emitter& emitter, Reg arena_memory)
    : function(function),
      plan(function),
      tails(function, plan),
      margins(function),
      emitter(emitter),
      arena(arena_memory),
      lookahead(function, arena, [&](const ir::Op& access) { return repeat_in_rows(access); }),
      scalars_(function.value_count()),
      buffers_(function.value_count()) {}

const ir::Op* Frame::recipe(ir::Value value) const {
  return is_tile(value) && !buffers_[value.index] ? function.definition(value) : nullptr;
}

const analysis::ValueFacts& Frame::facts(ir::Value value) const {
  if (!facts_) facts_.emplace(function);
  return facts_->surely_of(value);
}

int64_t Frame::repeat_in_rows(const ir::Op& access) const {
  constexpr int64_t most_in_word = 16;
  if (access.code != Opcode::Load || !is_integer(function.type(access.result()).element)) return 1;
  int64_t repeat = facts(access.operands[0]).constancy(vector_axis(shape(access.result())));
  return repeat <= most_in_word ? repeat : 1;
}

Place Frame::source_place(const ir::Op& op, const Place& place) const {
  const ir::Shape& source = shape(op.operands[0]);
  if (keeps_order(function, op)) return same_place(emitter, place, shape(op.result()), source);
  if (op.code == Opcode::Slice) {
    Place found = place;
    Coordinate& along = found[op.get(Attr::Axis)];
    along = {along.start * op.get(Attr::Step) + op.get(Attr::Offset), along.step * op.get(Attr::Step)};
    return found;
  }
  Place found(source.size(), {emitter.index(0)});
  SmallVector<int32_t> axes = op.attributes.list(Attr::Axes);
  for (size_t i = 0; i < source.size(); ++i) {
    if (op.code == Opcode::Transpose) {
      found[axes[i]] = place[i];
    } else if (source[i] > 1) {
      found[i] = place[axes[i]];
    }
  }
  return found;
}

Frame::Sources Frame::sources(std::span<const ir::Value> tiles) const {
  Sources found;
  std::vector<bool> seen(function.value_count());
  for (ir::Values open = tiles; !open.empty();) {
    ir::Value tile = open.back();
    open.pop_back();
    if (seen[tile.index] || !is_tile(tile)) continue;
    seen[tile.index] = true;
    if (const ir::Op* op = recipe(tile)) {
      if (op->code == Opcode::Load) found.loads.push_back(op);
      if (!op->operands.empty()) found.cost += own_cost(function, *op);
      open.append(op->operands);
    } else {
      found.stored.push_back(tile);
    }
  }
  return found;
}

}  // namespace tegula::cpu
