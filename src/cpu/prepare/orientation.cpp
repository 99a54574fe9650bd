#include "cpu/prepare/orientation.h"

#include <algorithm>
#include <bit>
#include <map>

#include "cpu/dots/streaming.h"
#include "cpu/plan.h"
#include "ir/search.h"
#include "support/bits.h"

namespace tegula::cpu {
namespace {

using ir::Attr;
using ir::Op;
using ir::Opcode;
using ir::Value;

// Rough cycles on a core with two vector units.
constexpr double per_row_of_access = 5, per_row_of_reduction = 10, per_scattered_element = 0.8,
                 per_transposed_element = 0.45, per_element_read_across = 0.1;
constexpr double usual_trips = 16;
/// Of the rows of a `dot` that may have only a few live ones.
constexpr double live_share = 0.5;
/// Along a shorter axis, a transposing copy is no faster than a strided access.
constexpr int shortest_worthwhile = 8;

double cycles_per_vector(Opcode code) {
  switch (code) {
    case Opcode::Exp:
    case Opcode::Exp2:
    case Opcode::FDiv:
    case Opcode::Sqrt:
    case Opcode::Rsqrt: return 5;
    case Opcode::Reduce:
    case Opcode::Scan: return 1.5;
    default: return 0.5;
  }
}

}  // namespace

std::optional<Plane> plane_of(const ir::Shape& shape) {
  SmallVector<int> axes;
  for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis)
    if (shape[axis] > 1) axes.push_back(axis);
  return axes.size() == 2 ? std::optional(Plane{axes[0], axes[1]}) : std::nullopt;
}

Orientation::Orientation(const ir::Function& function, int lanes)
    : function_(function),
      margins_(function),
      lanes_(lanes),
      unit_axes_(function.value_count()),
      members_(function.value_count()),
      anchors_(function.op_count()),
      turned_(function.value_count()) {
  function.walk([&](const Op& op) {
    guess_unit_axes(op);
    gather(op);
  });
  function.walk([&](const Op& op) { join_carried(op); });
  for (Member& member : members_)
    if (member.group) member = {find(member.group).group, find(member.group).differs != member.differs};
  function.walk([&](const Op& op) { estimate(op); });

  // Turning a `dot` may pay only if its neighbours turn too, so the search starts from either end.
  double plain_cycles = descend();
  std::vector<bool> plain = turned_;
  function.walk([&](const Op& op) {
    if (op.code == Opcode::Dot && anchor(op)) turned_[find(op.result()).group.index] = !find(op.result()).differs;
  });
  if (descend() >= plain_cycles) turned_ = plain;
}

bool Orientation::is_turned(Value tile) const {
  return tile && is_data(tile) && turned_[find(tile).group.index] != find(tile).differs;
}

std::optional<int> Orientation::adjacent_axis(const Op& access) const {
  const ir::Shape& shape = function_.type(access.operands[0]).shape;
  int axis = static_cast<int>(std::bit_width(unit_axes_[access.operands[0].index])) - 1;
  return axis >= 0 && shape[axis] >= shortest_worthwhile ? std::optional(axis) : std::nullopt;
}

/// Only speed depends on the guess.
void Orientation::guess_unit_axes(const Op& op) {
  auto of = [&](size_t operand) { return unit_axes_[op.operands[operand].index]; };
  uint64_t found = 0;
  switch (op.code) {
    case Opcode::Iota: found = 1; break;
    case Opcode::Add:
    case Opcode::AddPtr:
    case Opcode::SMin:
    case Opcode::SMax: found = of(0) | of(1); break;
    case Opcode::Select: found = of(1) | of(2); break;
    case Opcode::Sub:
    case Opcode::SRem:
    case Opcode::URem:
    case Opcode::SExt:
    case Opcode::ZExt:
    case Opcode::Trunc:
    case Opcode::Hint: found = of(0); break;
    case Opcode::And: {
      // A remainder becomes this where its dividend cannot be negative.
      int64_t mask = constant_integer(function_, op.operands[1]).value_or(0);
      found = mask > 0 && std::has_single_bit(static_cast<uint64_t>(mask) + 1) ? of(0) : 0;
      break;
    }
    case Opcode::SDiv:
    case Opcode::UDiv:
    case Opcode::AShr:
    case Opcode::LShr: {
      // Such an index repeats each address a few times, as that of packed weights does.
      int64_t most = op.code == Opcode::SDiv || op.code == Opcode::UDiv ? 4 : 2;
      found = constant_integer(function_, op.operands[1]).value_or(INT64_MAX) <= most ? of(0) : 0;
      break;
    }
    case Opcode::Broadcast:
    case Opcode::Transpose: {
      SmallVector<int32_t> axes = op.attributes.list(Attr::Axes);
      for (size_t i = 0; i < axes.size(); ++i)
        found |= op.code == Opcode::Broadcast ? (of(0) >> i & 1) << axes[i] : (of(0) >> axes[i] & 1) << i;
      break;
    }
    case Opcode::For:
    case Opcode::While: {
      const ir::Values& arguments = function_.block(op.regions[0]).arguments;
      for (size_t i = 1; i < op.operands.size(); ++i)
        unit_axes_[arguments[op.code == Opcode::For ? i : i - 1].index] = unit_axes_[op.results[i - 1].index] = of(i);
      return;
    }
    default: return;
  }
  unit_axes_[op.result().index] = found;
}

Orientation::Member Orientation::find(Value tile) const {
  Member found{tile};
  while (members_[found.group.index].group != found.group) {
    const Member& next = members_[found.group.index];
    found = {next.group, found.differs != next.differs};
  }
  return found;
}

void Orientation::join(Value first, Value second, bool differs) {
  if (!is_data(first) || !is_data(second)) return;
  Member older = find(first), newer = find(second);
  if (newer.group < older.group) std::swap(older, newer);
  if (older.group != newer.group)
    members_[newer.group.index] = {older.group, (older.differs != newer.differs) != differs};
}

/// Enters an op's results, and joins them to its operands.
void Orientation::gather(const Op& op) {
  auto plane = [&](Value value) { return plane_of(function_.type(value).shape); };
  auto enter = [&](Value value) {
    if (plane(value)) members_[value.index].group = value;
  };
  bool is_elementwise = has_trait(op.code, ir::Elementwise) || op.code == Opcode::Hint;
  bool only_moves = op.code == Opcode::Transpose || keeps_order(function_, op);
  bool computes_floats = is_elementwise && !only_moves && is_float(function_.type(op.result()).element);
  bool has_data = std::ranges::any_of(op.operands, [&](Value operand) { return is_data(operand); });
  if (is_elementwise || only_moves ? has_data || computes_floats
                                   : op.code != Opcode::Splat && op.code != Opcode::Broadcast)
    std::ranges::for_each(op.results, enter);
  for (ir::BlockId region : op.regions) std::ranges::for_each(function_.block(region).arguments, enter);

  if (only_moves) {
    if (!is_data(op.result())) return;
    SmallVector<int32_t> axes = op.attributes.list(Attr::Axes);
    Plane result = *plane(op.result());
    join(op.operands[0], op.result(), op.code == Opcode::Transpose && axes[result[0]] > axes[result[1]]);
    anchors_[op.id.index] = op.result();
    return;
  }
  if (op.code == Opcode::Dot) {
    if (function_.type(op.result()).shape.size() != 2 || !plane(op.result()) || !plane(op.operands[0])) return;
    join(op.operands[2], op.result());
    anchors_[op.id.index] = op.result();
    return;
  }
  constexpr Opcode turnable[] = {Opcode::Load, Opcode::Store, Opcode::Reduce,
                                 Opcode::Scan, Opcode::Slice, Opcode::Concat};
  if (!is_elementwise && std::ranges::count(turnable, op.code) == 0) return;
  ir::Values tiles = op.operands;
  tiles.append(op.results);
  const Value* first = std::ranges::find_if(tiles, [&](Value tile) { return is_data(tile); });
  if (first == tiles.end()) return;
  // Every other tile may lack long axes, but have no new one.
  auto fits = [&](Value tile) {
    const ir::Shape &shape = function_.type(tile).shape, &whole = function_.type(*first).shape;
    if (shape.size() != whole.size()) return shape.size() < whole.size() && !plane(tile);
    return std::ranges::equal(shape, whole, [](int32_t extent, int32_t limit) { return extent == 1 || limit > 1; });
  };
  if (!std::ranges::all_of(tiles, fits)) return;
  for (Value tile : tiles) join(*first, tile);
  anchors_[op.id.index] = *first;
}

void Orientation::join_carried(const Op& op) {
  if (op.code != Opcode::For && op.code != Opcode::While && op.code != Opcode::If) return;
  // Counts, indices and conditions come first, so the lists agree at their ends.
  auto join_ends = [&](const ir::Values& values) {
    for (size_t i = 1; i <= op.results.size(); ++i) join(op.results[op.results.size() - i], values[values.size() - i]);
  };
  for (ir::BlockId region : op.regions) join_ends(function_.terminator(region).operands);
  if (op.code == Opcode::If) return;
  join_ends(op.operands);
  join_ends(function_.block(op.regions[0]).arguments);
}

double Orientation::weight(ir::BlockId block) const {
  ir::OpId owner = function_.block(block).owner;
  if (!owner) return 1;
  // Checked mode keeps its records in branches with atomics. They must not turn a tile, and so reorder its sums.
  auto is_atomic = [&](ir::OpId id) { return function_.op(id).code == Opcode::Atomic; };
  if (function_.op(owner).code == Opcode::If && std::ranges::any_of(function_.block(block).ops, is_atomic)) return 0;
  return weight(function_.op(owner).block) * (function_.op(owner).code == Opcode::If ? 1 : usual_trips);
}

double Orientation::cycles_of(const Op& op, bool turned) const {
  const ir::Shape& shape = function_.type(anchor(op)).shape;
  Plane plane = *plane_of(shape);
  int along = plane[turned ? 0 : 1], across = plane[turned ? 1 : 0];
  auto vectors = [&](int axis, int other) { return static_cast<double>(shape[other] * ceil_div(shape[axis], lanes_)); };
  auto elements = static_cast<double>(ir::element_count(shape));
  if (op.code == Opcode::Load || op.code == Opcode::Store) {
    if (static_cast<int>(std::bit_width(unit_axes_[op.operands[0].index])) - 1 == along)
      return shape[across] * per_row_of_access + vectors(along, across);
    if (adjacent_axis(op) == across)
      return shape[along] * per_row_of_access + vectors(across, along) + elements * per_transposed_element;
    return shape[across] * per_row_of_access + elements * per_scattered_element;
  }
  if (info(op.code).rule == ir::TypeRule::Shaping) return 0;
  double cycles = vectors(along, across) * cycles_per_vector(op.code);
  if (op.code == Opcode::Dot)
    return cycles * function_.type(op.operands[0]).shape.back() * (streams_if_turned(op) == turned ? live_share : 1);
  if (info(op.code).rule != ir::TypeRule::Reduction || op.get<int>(Attr::Axis) != along) return cycles;
  return op.code == Opcode::Scan ? 4 * cycles : cycles + shape[across] * per_row_of_reduction;
}

void Orientation::estimate(const Op& op) {
  auto add = [&](Value tile, double plain, double turned) {
    // What is written the plain way stays so unless the gain is clear.
    double times = weight(op.block), margin = op.code == Opcode::Dot ? 1.002 : 1.05;
    terms_.push_back({tile, tile, {{plain * times}, {0, turned * times * margin}}});
  };
  if (anchor(op)) {
    add(anchor(op), cycles_of(op, false), cycles_of(op, true));
    if (op.code == Opcode::Dot) estimate_dot(op);
  } else if (!has_trait(op.code, ir::Terminator) && info(op.code).rule != ir::TypeRule::Loop && op.code != Opcode::If) {
    for (const ir::Values* tiles : {&op.operands, &op.results})
      for (Value tile : *tiles)
        if (is_data(tile)) add(tile, 0, static_cast<double>(function_.type(tile).elements()) * per_transposed_element);
  }
}

/// Which way a `dot` must lie so that its few live positions along one axis are rows, if it looks as if it had those.
std::optional<bool> Orientation::streams_if_turned(const Op& dot) const {
  const ir::Shape& shape = function_.type(dot.result()).shape;
  int axis = shape[1] < shape[0] ? 1 : 0;
  bool is_short = shape[axis] <= most_streamed_rows ||
                  (shape[axis] <= tallest_streamed && !ir::has_op(function_, Opcode::Reduce, dot.block));
  bool has_few = shape[axis] < lanes_ || (is_short && margins_.of(dot.result(), axis));
  return has_few && shape[1 - axis] % lanes_ == 0 ? std::optional(axis == 1) : std::nullopt;
}

/// Turned, a `dot` multiplies its operands' transposes in the other order. Only the right one must lie its way.
void Orientation::estimate_dot(const Op& dot) {
  for (int i : {0, 1}) {
    Value operand = dot.operands[i];
    if (!is_data(operand)) continue;
    auto elements = static_cast<double>(function_.type(operand).elements());
    double transposing = elements * per_transposed_element * weight(function_.block_of(operand));
    if (streams_if_turned(dot) == (i == 0)) transposing = 0;
    double reading_across = elements * per_element_read_across * weight(dot.block);
    terms_.push_back({dot.result(),
                      operand,
                      {{0, i == 1 ? transposing : reading_across}, {i == 0 ? transposing : reading_across, 0}}});
  }
}

/// Turns one group at a time while that helps, those of `dot`s last. Returns the cycles that are left.
double Orientation::descend() {
  auto cycles = [&](const Term& term) { return term.cycles[is_turned(term.first)][is_turned(term.second)]; };
  std::map<Value, std::vector<const Term*>> terms_of;
  std::vector<bool> has_dot(turned_.size());
  for (const Term& term : terms_) {
    Value first = find(term.first).group, second = find(term.second).group;
    terms_of[first].push_back(&term);
    if (second == first) continue;
    terms_of[second].push_back(&term);
    has_dot[first.index] = true;
  }
  for (bool of_dots : {false, true, false, true, false}) {
    for (const auto& [group, terms] : terms_of) {
      if (has_dot[group.index] != of_dots) continue;
      double gain = 0;
      for (const Term* term : terms) gain += cycles(*term);
      turned_[group.index].flip();
      for (const Term* term : terms) gain -= cycles(*term);
      if (gain <= 0) turned_[group.index].flip();
    }
  }
  double total = 0;
  for (const Term& term : terms_) total += cycles(term);
  return total;
}

}  // namespace tegula::cpu
