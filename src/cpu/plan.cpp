#include "cpu/plan.h"

#include <algorithm>
#include <ranges>

namespace tegula::cpu {
namespace {

using ir::Attr;
using ir::Op;
using ir::Opcode;
using ir::Value;

/// Integer ops weigh little, because index arithmetic that stays in sight turns into scalar code outside the loops.
constexpr int integer_cost = 1, float_cost = 30, cheap = 64, dear = cheap + 1;

/// Tiles are evaluated by recursion, and an unrolled loop can chain thousands of ops.
constexpr int deepest = 256;

bool is_volatile(const Op& op) { return op.code == Opcode::Load && op.get<bool>(Attr::Volatile); }

bool turns_vector_axis(const ir::Function& function, const Op& op) {
  if (op.code != Opcode::Transpose) return false;
  int axis = vector_axis(function.type(op.result()).shape);
  return op.attributes.list(Attr::Axes)[axis] != vector_axis(function.type(op.operands[0]).shape);
}

}  // namespace

int own_cost(const ir::Function& function, const Op& op) {
  switch (op.code) {
    case Opcode::FAdd:
    case Opcode::FSub:
    case Opcode::FMul:
    case Opcode::FCmp: return float_cost;
    case Opcode::Load:
    case Opcode::UMulHigh:
    case Opcode::Call: return dear;
    default: break;
  }
  auto holds_floats = [&](Value value) { return is_float(function.type(value).element); };
  if (!holds_floats(op.result()) && !holds_floats(op.operands[0])) return integer_cost;
  return op.code == Opcode::Select || op.code == Opcode::Bitcast ? float_cost : dear;
}

int vector_axis(const ir::Shape& shape) {
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis)
    if (shape[axis] > 1) return axis;
  return static_cast<int>(shape.size()) - 1;
}

SmallVector<int32_t> swapping(size_t rank, int first, int second) {
  SmallVector<int32_t> axes;
  for (int axis = 0; axis < static_cast<int>(rank); ++axis)
    axes.push_back(axis == first ? second : axis == second ? first : axis);
  return axes;
}

bool is_pointwise(const Op& op) {
  if (op.code == Opcode::Load) return !is_volatile(op);
  if (op.code == Opcode::Iota || op.code == Opcode::Hint || has_trait(op.code, ir::Elementwise)) return true;
  return info(op.code).rule == ir::TypeRule::Shaping && op.code != Opcode::Concat;
}

bool keeps_order(const ir::Function& function, const Op& op) {
  if (op.code != Opcode::Broadcast && op.code != Opcode::Reshape) return op.code == Opcode::Hint;
  auto long_axes = [&](Value tile) {
    return function.type(tile).shape | std::views::filter([](int32_t extent) { return extent > 1; });
  };
  return std::ranges::equal(long_axes(op.operands[0]), long_axes(op.result()));
}

Plan::Plan(const ir::Function& function)
    : function_(function),
      uses_(count_uses(function)),
      costly_sides_(function, uses_),
      ops_(function.op_count()),
      tiles_(function.value_count()) {
  uint32_t position = 0, writes = 0;
  number(function.body(), position, writes);
  function.walk([&](const Op& op) {
    if (op.code == Opcode::Dot) find_turned_operands(op);
  });
  function.walk([&](const Op& op) { estimate(op); });
  decide(function.body());
}

bool Plan::may_overwrite(const Op& op, Value tile) const {
  const ir::Type &old = function_.type(tile), &next = function_.type(op.result());
  bool is_in_step = op.code == Opcode::Dot || op.code == Opcode::Load || has_trait(op.code, ir::Elementwise);
  return is_in_step && old.shape == next.shape && bit_width(old.element) == bit_width(next.element) &&
         !tiles_[tile.index].rearranged && last_use(tile) <= position(op);
}

void Plan::number(ir::BlockId block, uint32_t& position, uint32_t& writes) {
  for (Value argument : function_.block(block).arguments) {
    TileFacts& facts = tiles_[argument.index];
    facts.stored = facts.from_data = true;
    facts.last = function_.block(block).ops[0];
  }
  for (ir::OpId id : function_.block(block).ops) {
    const Op& op = function_.op(id);
    ops_[id.index].writes_before = writes;
    writes += has_trait(op.code, ir::Writes) || is_volatile(op);
    for (ir::BlockId region : op.regions) number(region, position, writes);
    ops_[id.index].position = position++;
  }
}

void Plan::find_turned_operands(const Op& dot) {
  for (Value operand : {dot.operands[0], dot.operands[1]}) {
    const Op* op = function_.definition(operand);
    tiles_[operand.index].turned_by_dot = op && turns_vector_axis(function_, *op) && uses(operand) == 1;
  }
}

void Plan::estimate(const Op& op) {
  for (Value result : op.results) tiles_[result.index].last = op.id;
  if (!is_pointwise(op)) {
    for (Value result : op.results) tiles_[result.index].stored = tiles_[result.index].from_data = true;
    return;
  }
  if (!function_.type(op.result()).is_tile() || op.code == Opcode::Iota || op.code == Opcode::Splat) return;

  TileFacts& facts = tiles_[op.result().index];
  TileFacts& first = tiles_[op.operands[0].index];
  if (facts.turned_by_dot) {
    facts.from_data = first.from_data;
  } else if (keeps_order(function_, op)) {
    facts.cost = first.cost;
    facts.from_data = first.from_data;
  } else if (op.code == Opcode::Load || op.code == Opcode::Gather) {
    first.stored |= op.code == Opcode::Gather;
    facts.cost = dear;
    facts.from_data = true;
  } else if (has_trait(op.code, ir::Elementwise)) {
    facts.cost = own_cost(function_, op);
    for (Value operand : op.operands) {
      facts.cost = std::min(facts.cost + tiles_[operand.index].cost, dear);
      facts.from_data |= tiles_[operand.index].from_data;
    }
  } else {
    first.stored |=
        first.cost > cheap || op.code == Opcode::Reshape || (op.code == Opcode::Transpose && first.from_data);
    facts.from_data = op.code != Opcode::Broadcast && (first.stored || first.from_data);
    facts.cost = !first.stored ? first.cost : turns_vector_axis(function_, op) ? dear : 0;
  }
}

void Plan::decide(ir::BlockId block) {
  const ir::Block& body = function_.block(block);
  if (body.owner && info(function_.op(body.owner).code).rule == ir::TypeRule::Loop) {
    for (Value next : function_.terminator(block).operands)
      if (function_.block_of(next) == block) tiles_[next.index].stored = true;
  }
  for (ir::OpId id : std::views::reverse(body.ops)) {
    for (ir::BlockId region : function_.op(id).regions) decide(region);
    decide(function_.op(id));
  }
}

void Plan::decide(const Op& op) {
  Need need{.site = op.id, .last = op.id};
  if (is_pointwise(op) && function_.type(op.result()).is_tile()) {
    TileFacts& facts = tiles_[op.result().index];
    if (!facts.site) {
      facts.stored = false;
      return;
    }
    facts.stored |= facts.cost > cheap && !costly_sides_.includes(op.result()) &&
                    (facts.repeated || !fits_in_site(op) || !can_wait_for_site(op));
    if (!facts.stored) need = facts;
    if (!may_be_index(op)) ops_[need.site.index].nest_cost += own_cost(function_, op);
  }
  bool moves = info(op.code).rule == ir::TypeRule::Shaping && !keeps_order(function_, op);
  bool runs_backwards = op.code == Opcode::Scan && op.get<bool>(Attr::Reverse);
  for (size_t i = 0; i < op.operands.size(); ++i) {
    Need passed = need;
    bool is_index = op.code == Opcode::Gather && i == 1;
    bool is_addend = op.code == Opcode::Dot && i == 2;
    bool reads_once = is_index || op.code == Opcode::Concat || (moves && is_turned_by_dot(op.result()));
    passed.repeated |= (moves && !reads_once) || runs_backwards || is_addend;
    passed.rearranged |= (moves && op.code != Opcode::Broadcast) || (op.code == Opcode::Dot && !is_addend);
    add_need(op.operands[i], passed);
  }
}

bool Plan::may_be_index(const Op& op) const {
  return !tiles_[op.result().index].from_data &&
         !(has_trait(op.code, ir::Elementwise) && is_float(function_.type(op.result()).element));
}

/// Index arithmetic stays in sight of its accesses for as long as the stack allows.
bool Plan::fits_in_site(const Op& op) const {
  const TileFacts& facts = tiles_[op.result().index];
  return facts.depth < deepest && (may_be_index(op) || ops_[facts.site.index].nest_cost < nest_budget);
}

/// Whether an op with a single site can be evaluated there.
bool Plan::can_wait_for_site(const Op& op) const {
  const TileFacts& facts = tiles_[op.result().index];
  const Op& site = function_.op(facts.site);
  // A loop that read a stored tile across its rows would gather.
  if (turns_vector_axis(function_, op) && tiles_[op.operands[0].index].stored) return false;
  if (op.code != Opcode::Load) return true;
  // A store checks at run time that it does not overlap the loads in its loops.
  return ops_[site.id.index].writes_before == ops_[op.id.index].writes_before &&
         (site.code == Opcode::Store || (traits_of(function_, site) & ir::Writes) == 0);
}

void Plan::add_need(Value tile, const Need& need) {
  if (!function_.type(tile).is_tile()) return;
  TileFacts& facts = tiles_[tile.index];
  ir::BlockId home = function_.block_of(tile);
  facts.repeated |= need.repeated || (facts.site && facts.site != need.site) || function_.op(need.site).block != home;
  facts.rearranged |= need.rearranged;
  facts.depth = std::max(facts.depth, need.depth + 1);
  facts.site = need.site;
  // What a loop reads must last until the loop ends.
  const Op* last = &function_.op(need.last);
  while (last->block != home) last = &function_.op(function_.block(last->block).owner);
  if (position(*last) > last_use(tile)) facts.last = last->id;
}

}  // namespace tegula::cpu
