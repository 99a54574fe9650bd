#include "cpu/tails.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "analysis/combiners.h"

namespace tegula::cpu {
namespace {

using ir::Attr;
using ir::Op;
using ir::Opcode;
using ir::Value;

/// Rows are cut at multiples of the widest step that a loop takes, and only if there is enough to gain.
constexpr int widest_step = 32, shortest_row = 128;

/// If a tile counts up by one, the scalar that it starts from, or none for zero.
std::optional<Value> start_of(const ir::Function& function, Value tile) {
  const Op* op = function.definition(tile);
  if (op == nullptr) return std::nullopt;
  if (op->code == Opcode::Iota) return Value();
  if (op->code == Opcode::Hint) return start_of(function, op->operands[0]);
  if (op->code == Opcode::SExt && start_of(function, op->operands[0]) == Value()) return Value();
  for (int side = 0; side < 2 && op->code == Opcode::Add; ++side) {
    const Op* splat = function.definition(op->operands[side], Opcode::Splat);
    if (splat && start_of(function, op->operands[1 - side]) == Value()) return splat->operands[0];
  }
  return std::nullopt;
}

bool needs_little_of_a_tail(const ir::Function& function, const Op& reduce) {
  constexpr Opcode idempotent[] = {Opcode::FMax, Opcode::FMin, Opcode::SMax, Opcode::SMin,
                                   Opcode::UMax, Opcode::UMin, Opcode::And,  Opcode::Or};
  const Op* op = analysis::sole_combiner(function, reduce);
  if (op == nullptr) return false;
  if (op->code != Opcode::Add && op->code != Opcode::FAdd) return std::ranges::count(idempotent, op->code) != 0;
  return op->attributes.empty() && bit_width(function.type(op->result()).element) >= 32;
}

}  // namespace

RowBound bound_of_comparison(const ir::Function& function, const Op& comparison) {
  if (comparison.get<ir::Compare>(Attr::Compare) != ir::Compare::Lt) return {};
  std::optional<Value> start = start_of(function, comparison.operands[0]);
  const Op* limit = function.definition(comparison.operands[1], Opcode::Splat);
  return start && limit ? RowBound{*start, limit->operands[0]} : RowBound();
}

bool is_known_at(const ir::Function& function, const Plan& plan, Value value, const Op& op) {
  if (!value) return true;
  const Op* definition = function.definition(value);
  return function.encloses(function.block_of(value), op.block) &&
         (definition == nullptr || plan.position(*definition) < plan.position(op));
}

bool is_known_at(const ir::Function& function, const Plan& plan, RowBound bound, const Op& op) {
  return is_known_at(function, plan, bound.start, op) && is_known_at(function, plan, bound.limit, op);
}

Tails::Tails(const ir::Function& function, const Plan& plan)
    : function_(function),
      plan_(plan),
      courses_(function.value_count()),
      demands_(function.value_count()),
      bounds_(function.op_count()),
      is_visited_(function.op_count()) {
  find_courses(function.body());
  find_demands(function.body());
}

void Tails::find_courses(ir::BlockId block) {
  for (ir::OpId id : function_.block(block).ops) {
    const Op& op = function_.op(id);
    if (is_pointwise(op) && function_.type(op.result()).is_tile()) courses_[op.result().index] = course_of(op);
    if (op.code == Opcode::For) {
      find_carried_courses(op);
    } else {
      for (ir::BlockId region : op.regions) find_courses(region);
    }
  }
}

/// Supposes that each variable keeps the course of its first value, and gives that up as far as the body disproves it.
void Tails::find_carried_courses(const Op& loop) {
  const ir::Values &variables = function_.block(loop.regions[0]).arguments,
                   &updates = function_.terminator(loop.regions[0]).operands;
  auto take_in = [&](size_t i, Value value) {
    Course &course = courses_[variables[i + 1].index], before = course;
    course = combined(course, courses_[value.index]);
    if (!is_known_at(function_, plan_, course.bound, loop)) course = {};
    courses_[loop.results[i].index] = course;
    return course != before;
  };
  // An enclosing loop's later rounds start from what the earlier ones found, or nests would take exponential time.
  bool is_first = !is_visited_[loop.id.index];
  is_visited_[loop.id.index] = true;
  for (size_t i = 0; i < updates.size(); ++i) {
    if (is_first) courses_[variables[i + 1].index] = {Course::Even};
    take_in(i, loop.operands[i + 1]);
  }
  for (bool has_changed = true; has_changed;) {
    find_courses(loop.regions[0]);
    has_changed = false;
    for (size_t i = 0; i < updates.size(); ++i) has_changed |= take_in(i, updates[i]);
  }
}

bool Tails::demand(Value tile, RowBound bound) {
  Demand &demand = demands_[tile.index], before = demand;
  demand = {true, !demand.is_used || demand.bound == bound ? bound : RowBound()};
  return demand != before;
}

void Tails::find_demands(ir::BlockId block) {
  const ir::Block& body = function_.block(block);
  bool is_counted = body.owner && function_.op(body.owner).code == Opcode::For;
  for (ir::OpId id : std::views::reverse(body.ops)) {
    const Op& op = function_.op(id);
    if (is_counted && has_trait(op.code, ir::Terminator)) continue;
    if (op.code == Opcode::For) {
      find_carried_demands(op);
    } else {
      for (ir::BlockId region : op.regions) find_demands(region);
    }
    bounds_[id.index] = decide(op);
    for (Value operand : op.operands) demand(operand, bounds_[id.index]);
  }
}

/// A variable's next value is needed as far as the loop's result is, and as far as the next iteration reads.
void Tails::find_carried_demands(const Op& loop) {
  ir::BlockId body = loop.regions[0];
  const ir::Values &variables = function_.block(body).arguments, &updates = function_.terminator(body).operands;
  auto pass_on = [&](size_t i, Value user) {
    Demand wanted = demands_[user.index];
    // Any other value is computed anew as the iteration ends, at its full width.
    bool is_stored_in_body = function_.block_of(updates[i]) == body && function_.definition(updates[i]);
    bool may_be_cut = is_stored_in_body && is_known_at(function_, plan_, wanted.bound, loop);
    return (wanted.is_used || !is_stored_in_body) && demand(updates[i], may_be_cut ? wanted.bound : RowBound());
  };
  for (size_t i = 0; i < updates.size(); ++i) pass_on(i, loop.results[i]);
  for (bool has_changed = true; has_changed;) {
    find_demands(body);
    has_changed = false;
    for (size_t i = 0; i < updates.size(); ++i) has_changed |= pass_on(i, variables[i + 1]);
  }
}

/// Whether each element of an op's result comes from the same place along the rows of its operands.
bool Tails::keeps_rows(const Op& op) const {
  if (op.code == Opcode::Broadcast) {
    const ir::Shape& source = function_.type(op.operands[0]).shape;
    int axis = vector_axis(source);
    return source[axis] > 1 && op.attributes.list(Attr::Axes)[axis] == vector_axis(function_.type(op.result()).shape);
  }
  return is_pointwise(op) &&
         (op.code == Opcode::Load || has_trait(op.code, ir::Elementwise) || keeps_order(function_, op));
}

Tails::Course Tails::combined(Course first, Course second) {
  if (first.kind == Course::Even) std::swap(first, second);
  if (first.kind == Course::Varying || second.kind == Course::Varying) return {};
  if (first.kind == Course::Even) return first;
  return second.kind == Course::Even || first.bound == second.bound ? Course{Course::EvenTail, first.bound} : Course();
}

Tails::Course Tails::compared(const Op& op) const {
  RowBound bound = bound_of_comparison(function_, op);
  int32_t extent = function_.type(op.result()).shape[0];
  return bound && extent >= shortest_row && extent % widest_step == 0 ? Course{Course::FalseTail, bound} : Course();
}

Tails::Course Tails::course_of(const Op& op) const {
  if (!keeps_rows(op))
    return {op.code == Opcode::Splat || op.code == Opcode::Broadcast ? Course::Even : Course::Varying};
  auto of = [&](size_t operand) { return courses_[op.operands[operand].index]; };
  if (op.code == Opcode::Load) return of(1).kind == Course::FalseTail ? combined(of(1), of(2)) : Course();
  if (!has_trait(op.code, ir::Elementwise)) return of(0);
  if (op.code == Opcode::Select && of(0).kind == Course::FalseTail) return combined(of(0), of(2));
  for (int side = 0; side < 2 && op.code == Opcode::And; ++side)
    if (of(side).kind == Course::FalseTail) return of(side);
  if (op.code == Opcode::ICmp && compared(op).bound) return compared(op);
  Course all{Course::Even};
  for (size_t i = 0; i < op.operands.size(); ++i) all = combined(all, of(i));
  return all;
}

RowBound Tails::decide(const Op& op) const {
  if (op.code == Opcode::Store) {
    const Course& mask = courses_[op.operands[1].index];
    return mask.kind == Course::FalseTail ? mask.bound : RowBound();
  }
  bool folds_rows = info(op.code).rule == ir::TypeRule::Reduction && op.operands.size() == 1 &&
                    op.get<int>(Attr::Axis) == vector_axis(function_.type(op.operands[0]).shape);
  if (op.code == Opcode::Reduce)
    return folds_rows && needs_little_of_a_tail(function_, op) ? courses_[op.operands[0].index].bound : RowBound();
  if (!(folds_rows && !op.get<bool>(Attr::Reverse)) && !keeps_rows(op)) return {};

  RowBound bound = demands_[op.result().index].bound;
  bool has_loops = plan_.is_stored(op.result()) || op.code == Opcode::Load;
  return !has_loops || is_known_at(function_, plan_, bound, op) ? bound : RowBound();
}

}  // namespace tegula::cpu
