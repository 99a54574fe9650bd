#include "gpu/layout/layout_choice.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>

#include "gpu/dots/square_dots.h"
#include "gpu/dots/uses.h"
#include "gpu/layout/axis_steps.h"
#include "gpu/layout/gathering.h"
#include "gpu/layout/shuffles.h"
#include "gpu/schedule/streams.h"
#include "gpu/tma/box_shapes.h"
#include "ir/search.h"

namespace tegula::gpu {
namespace {

using namespace ir;

/// A conversion also makes the chain of dependent steps longer.
constexpr int conversion_delay = 8;
constexpr int most_waiting_registers = 64;

bool is_access(const Op& op) { return info(op.code).rule == TypeRule::Memory || op.code == Opcode::CopyTile; }
bool is_dot(const Op& op) { return op.code == Opcode::Dot || op.code == Opcode::DotAsync; }

/// Whether an op leaves each element at its index.
bool only_reshapes(const Function& function, const Op& op) {
  return op.code == Opcode::Reshape || (op.code == Opcode::Broadcast && function.type(op.operands[0]).elements() ==
                                                                            function.type(op.result()).elements());
}

/// Gives each thread neighbouring places along the axes other than `axis`, so that it can load as vectors what is
/// broadcast from them.
Layout with_adjacent_rows(Layout layout, const Shape& shape, int axis) {
  for (int other : axes_except(static_cast<int>(shape.size()), axis)) {
    uint32_t next = axis_stride(shape, other);
    for (Layout::Bases* bases : {&layout.registers, &layout.lanes, &layout.warps})
      for (uint32_t& basis : *bases)
        if (basis & axis_mask(shape, other)) basis = std::exchange(next, 2 * next);
  }
  return layout;
}

/// These take a subroutine.
bool is_long_division(const Function& function, const Op& op) {
  bool divides =
      op.code == Opcode::SDiv || op.code == Opcode::UDiv || op.code == Opcode::SRem || op.code == Opcode::URem;
  return divides && function.type(op.result()).element == Scalar::I64 && !constant_bits(function, op.operands[1]);
}

/// The nearest layout in which one thread holds each aligned run of so many elements. The lanes and warps that split
/// the runs take other bits from the registers, or hold copies.
Layout with_whole_runs(Layout layout, int64_t length) {
  for (Layout::Bases* threads : {&layout.lanes, &layout.warps}) {
    for (uint32_t& basis : *threads) {
      if (basis == 0 || basis >= length) continue;
      auto* spare = std::ranges::find_if(layout.registers, [&](uint32_t own) { return own >= length; });
      spare != layout.registers.end() ? std::swap(basis, *spare) : layout.registers.push_back(std::exchange(basis, 0));
    }
  }
  return layout;
}

}  // namespace

LayoutChoice::LayoutChoice(const Function& function, const Target& target, Team team)
    : function_(function),
      target_(target),
      team_(team),
      producer_(producer_region(function)),
      facts_(function),
      recomputed_(function.value_count()),
      wished_(function.value_count()),
      broadcasts_(function.value_count()),
      first_in_memory_(function.value_count()),
      is_deferred_(function.op_count()),
      parents_(function.value_count()),
      layouts_(function.value_count()),
      ops_(function.value_count()) {
  std::iota(parents_.begin(), parents_.end(), 0);
  int dots = 0;
  function.walk([&](const Op& op) {
    dots += is_dot(op);
    has_scans_ |= op.code == Opcode::Scan;
    whole_rows_ |= dots > 1 || op.code == Opcode::Reduce;
    if (op.results.empty() || !has_layout(op.result())) return;
    bool is_free = op.code == Opcode::Iota || op.code == Opcode::Splat || op.code == Opcode::FromShared ||
                   op.code == Opcode::FromStack || (op.code == Opcode::Broadcast && !only_reshapes(function, op));
    bool follows =
        maps_elements(op) || op.code == Opcode::Hint || op.code == Opcode::Transpose || only_reshapes(function, op);
    bool is_rebuilt =
        is_free || (follows && std::ranges::all_of(op.operands, [&](Value v) { return is_recomputed(v); }));
    for (Value result : op.results) recomputed_[result.index] = is_rebuilt;
    if (follows || op.code == Opcode::FromShared) first_in_memory_[op.result().index] = find_first_in_memory(op);
  });
  function.walk([&](const Op& op) { find_families(op); });
  function.walk([&](const Op& op) {
    for (const Values* values : {&op.operands, &op.results})
      for (Value value : *values)
        if (has_layout(value) && !is_recomputed(value)) ops_[family(value)].push_back(&op);
  });
  count_broadcasts();
  for (const Gathering& gathering : find_gatherings(function))
    is_deferred_[gathering.reduce->id.index] = gathering.update->code != Opcode::FAdd;

  seed_dots();
  // A dot's operand that is rebuilt from shared memory tells the vectors that scale it which layout to take. One that
  // is turned on its way there tells its load.
  function.walk([&](const Op& op) {
    if (op.code == Opcode::ToShared && (is_recomputed(op.operands[0]) || op.get(Attr::Pack)))
      wish(op.operands[0], working_layout(op));
  });
  spread();
  seed_by_size();
}

bool LayoutChoice::has_layout(Value value) const {
  const Type& type = function_.type(value);
  return type.is_tile() && type.storage == Storage::Registers;
}

Team LayoutChoice::team_in(BlockId block) const {
  return producer_ && function_.encloses(producer_, block) ? producer_team(team_) : team_;
}

uint32_t LayoutChoice::family(Value value) const {
  uint32_t at = value.index;
  while (parents_[at] != at) at = parents_[at] = parents_[parents_[at]];
  return at;
}

void LayoutChoice::unite(std::span<const Value> values) {
  Value first;
  for (Value value : values) {
    if (!has_layout(value) || is_recomputed(value)) continue;
    if (!first) first = value;
    parents_[family(value)] = family(first);
  }
}

void LayoutChoice::find_families(const Op& op) {
  auto unite_all = [&](std::span<const Value> operands) {
    Values all = op.results;
    all.append(operands);
    unite(all);
  };
  switch (op.code) {
    case Opcode::For:
    case Opcode::While:
    case Opcode::If:
      for (size_t i = 0; i < op.results.size(); ++i) {
        Values tied{op.results[i]};
        for (BlockId region : op.regions)
          tied.push_back(function_.terminator(region).operands[i + (op.code == Opcode::While)]);
        if (op.code != Opcode::If) {
          tied.push_back(op.operands[i + 1]);
          tied.push_back(function_.block(op.regions[0]).arguments[i + (op.code == Opcode::For)]);
        }
        unite(tied);
      }
      return;
    case Opcode::Dot:
    case Opcode::DotAsync: return unite_all({&op.operands[2], 1});
    case Opcode::Gather: return unite_all(op.operands.from(1));
    case Opcode::Reduce: return unite(op.operands), unite(op.results);
    case Opcode::Scan:
    case Opcode::Hint:
    case Opcode::InlineAsm:
    case Opcode::DotWait: return unite_all(op.operands);
    default:
      if (has_trait(op.code, Elementwise)) unite_all(op.operands);
  }
}

void LayoutChoice::count_broadcasts() {
  std::vector<const Op*> ops;
  function_.walk([&](const Op& op) { ops.push_back(&op); });
  for (const Op* op : std::views::reverse(ops)) {
    bool passes_on = only_reshapes(function_, *op) || op->code == Opcode::Transpose;
    if (passes_on || op->code == Opcode::Broadcast)
      broadcasts_[family(op->operands[0])] += passes_on ? std::min(broadcasts_[family(op->result())], 2) : 1;
  }
}

void LayoutChoice::wish(Value value, const Layout& layout) {
  if (!has_layout(value)) return;
  if (!is_recomputed(value)) {
    if (layouts_[family(value)]) return;
    layouts_[family(value)] = layout;
    unspread_.push_back(family(value));
  } else if (!wished_[value.index]) {
    wished_[value.index] = true;
    const Op& op = *function_.definition(value);
    for (size_t i = 0; i < op.operands.size(); ++i)
      if (has_layout(op.operands[i])) wish(op.operands[i], operand_layout(op, i, rebuilding_layout(op, layout)));
    if (op.code == Opcode::Broadcast) wish_of_reduction(op, layout);
  }
}

void LayoutChoice::wish_of_reduction(const Op& broadcast, const Layout& layout) {
  const Op* op = function_.definition(broadcast.operands[0]);
  while (op && (only_reshapes(function_, *op) || info(op->code).rule == TypeRule::Cast))
    op = function_.definition(op->operands[0]);
  if (!op || op->code != Opcode::Reduce ||
      !std::ranges::all_of(op->operands, [&](Value v) { return is_recomputed(v); }))
    return;
  if (function_.type(op->operands[0]).shape != function_.type(broadcast.result()).shape) return;
  if (!wished_of_reductions_.try_emplace(op->id, layout).second) return;
  for (Value operand : op->operands) wish(operand, layout);
}

void LayoutChoice::spread() {
  for (size_t next = 0; next < unspread_.size(); ++next) {
    uint32_t settled = unspread_[next];
    const Layout& layout = *layouts_[settled];
    auto is_member = [&](Value value) { return has_layout(value) && family(value) == settled; };
    for (const Op* op : ops_[settled]) {
      bool computes = !op->results.empty() && is_member(op->result());
      if (op->code == Opcode::Reduce) {
        if (computes) continue;
        wish(op->result(), reduced_layout(*op, layout));
      } else if (op->code == Opcode::Transpose && !computes) {
        wish(op->result(), project(layout, function_.type(op->operands[0]).shape, function_.type(op->result()).shape,
                                   op->attributes.list(Attr::Axes)));
        continue;
      } else if (only_reshapes(function_, *op) && !computes) {
        wish(op->result(), layout);
        continue;
      } else if (!(computes || is_access(*op)) || op->code == Opcode::Histogram ||
                 (!op->regions.empty() && op->code != Opcode::Scan)) {
        continue;
      }
      Layout working = working_layout(*op);
      for (size_t i = op->code == Opcode::Gather; i < op->operands.size(); ++i)
        if (has_layout(op->operands[i])) wish(op->operands[i], operand_layout(*op, i, working));
    }
  }
  unspread_.clear();
}

void LayoutChoice::seed_dots() {
  // The faster its instruction, the more say a dot has.
  auto rank_of = [&](const MatrixInstruction* instruction) { return !instruction ? 2 : instruction->is_async ? 0 : 1; };
  for (int rank : {0, 1, 2})
    function_.walk([&](const Op& op) {
      if (is_dot(op) && rank_of(instruction_of(function_, op, target_)) == rank) wish(op.result(), working_layout(op));
    });
  spread();
}

void LayoutChoice::seed_by_size() {
  using Weight = std::tuple<bool, bool, bool, int>;
  auto weight = [&](const Op* op) {
    Coalescing wanted = coalescing_of(function_, facts_, *op);
    // A scan within vectors leaves fewer values to pass between threads.
    Value data = op->code == Opcode::Load ? op->result() : op->operands.back();
    bool suits_scan = has_layout(data) && std::ranges::any_of(ops_[family(data)], [&](const Op* user) {
                        return user->code == Opcode::Scan && user->get(Attr::Axis) == wanted.axis;
                      });
    return Weight(true, wanted.is_adjacent, suits_scan, wanted.vector);
  };
  struct Seed {
    const Op* op;
    Value tile;
    std::pair<int64_t, Weight> rank;
  };
  std::vector<Seed> seeds;
  function_.walk([&](const Op& op) {
    auto add = [&](Value tile, Weight own) { seeds.push_back({&op, tile, {function_.type(tile).elements(), own}}); };
    if (is_access(op) && has_layout(op.operands[0])) return add(op.operands[0], weight(&op));
    if (op.code == Opcode::Reduce) return add(op.operands[0], {});
    for (Value result : op.results)
      if (has_layout(result) && !is_recomputed(result)) add(result, {});
  });
  std::ranges::stable_sort(seeds, std::greater{}, &Seed::rank);
  for (const auto& [op, tile, rank] : seeds) {
    if (is_access(*op) || op->code == Opcode::Reduce) {
      Layout layout = working_layout(*op);
      for (Value result : op->results) wish(result, is_access(*op) ? layout : reduced_layout(*op, layout));
      for (Value operand : op->operands) wish(operand, layout);
    } else {
      wish(tile, home_or_default(tile));
    }
    spread();
  }
}

Value LayoutChoice::first_with_home(const Op& op) const {
  for (size_t i = op.operands.size(); i-- > 0;) {
    Value operand = op.operands[i];
    if (has_layout(operand) && !is_recomputed(operand) && layouts_[family(operand)]) return operand;
  }
  return {};
}

Layout LayoutChoice::home_or_default(Value value) const {
  if (!is_recomputed(value) && layouts_[family(value)]) return home(value);
  const Type& type = function_.type(value);
  std::optional<int> natural = natural_axis(value);
  int axis = natural.value_or(type.rank() - 1);
  Layout layout = blocked_layout(type.shape, axis, 4, team_in(function_.block_of(value)));
  return natural ? layout : with_adjacent_rows(layout, type.shape, axis);
}

bool LayoutChoice::is_state(Value value) const {
  const std::vector<const Op*>& ops = ops_[family(value)];
  return std::ranges::any_of(ops, [](const Op* op) { return info(op->code).rule == TypeRule::Loop; }) &&
         std::ranges::none_of(ops, [&](const Op* op) { return is_access(*op) && outermost_loop(function_, *op); });
}

uint32_t LayoutChoice::find_first_in_memory(const Op& op) const {
  const Shape& shape = function_.type(op.result()).shape;
  if (op.code == Opcode::FromShared)
    return axis_stride(shape, slabs_of(function_, function_.type(op.operands[0])).axis);
  for (Value operand : op.operands) {
    uint32_t basis = first_in_memory_[operand.index];
    if (basis == 0) continue;
    if (op.code != Opcode::Transpose) return basis;
    return project(basis, function_.type(operand).shape, shape, op.attributes.list(Attr::Axes));
  }
  return 0;
}

std::optional<int> LayoutChoice::natural_axis(Value value) const {
  const Shape& shape = function_.type(value).shape;
  for (int axis = 0; axis < std::ssize(shape); ++axis)
    if (shape[axis] > 1 && axis_stride(shape, axis) == first_in_memory_[value.index]) return axis;
  return std::nullopt;
}

int LayoutChoice::vector_beside_wider_elements(const Op& access, const Coalescing& wanted) const {
  Value data = access.code == Opcode::Load ? access.result() : access.operands[2];
  int vector = wanted.vector;
  if (vector <= 2 || is_recomputed(data)) return vector;
  // The first cache makes whole sectors of loads, but not of stores.
  int least_for_loads = widest_access_bytes / wanted.element_bytes / 2;
  auto step_of = [&](const Op& op, int axis) { return axis_stride(function_.type(op.operands[0]).shape, axis); };
  // A reshape hands its layout on.
  std::vector<uint32_t> families{family(data)};
  std::set<const Op*> seen;
  int table_bytes = 0, streamed_bytes = 0;
  for (size_t next = 0; next < families.size(); ++next)
    for (const Op* other : ops_[families[next]]) {
      if (other->code == Opcode::Reshape)
        for (Value side : {other->operands[0], other->result()})
          if (has_layout(side) && std::ranges::count(families, family(side)) == 0) families.push_back(family(side));
      if ((other->code != Opcode::Store && other->code != Opcode::Load) || !seen.insert(other).second) continue;
      Coalescing its = coalescing_of(function_, facts_, *other);
      bool is_table = other->code == Opcode::Load && reads_table(function_, facts_, *other);
      bool is_wider = step_of(*other, its.axis) == step_of(access, wanted.axis) &&
                      its.element_bytes > wanted.element_bytes && its.vector * its.element_bytes == widest_access_bytes;
      if (!is_table && its.vector > 1) streamed_bytes += its.element_bytes;
      if (is_wider && is_table) table_bytes += its.element_bytes;
      if (is_wider && !is_table) vector = std::min(vector, other->code == Opcode::Store ? its.vector : least_for_loads);
    }
  // Tables stay in the first cache, which has time for twice their passes unless they far outweigh the rest.
  return table_bytes > 2 * streamed_bytes ? std::min(vector, least_for_loads) : vector;
}

bool LayoutChoice::is_folded_across(Value data, int axis) const {
  bool is_across = false;
  for (const Op* op : ops_[family(data)]) {
    bool folds = op->code == Opcode::Reduce || op->code == Opcode::Scan;
    if (!folds || family(op->operands[0]) != family(data)) continue;
    if (op->get(Attr::Axis) == axis) return false;
    is_across = true;
  }
  return is_across;
}

Layout LayoutChoice::access_layout(const Op& access) const {
  const Shape& shape = function_.type(access.operands[0]).shape;
  Coalescing wanted = coalescing_of(function_, facts_, access);
  Team team = team_in(access.block);
  Value data = access.code == Opcode::Load ? access.result() : first_with_home(access);
  Strides strides = strides_of(function_, facts_, access);
  if (access.code == Opcode::CopyTile && target_.has_buffer_copies)
    return filling_layout(function_, function_.type(access.operands[2]), team);
  // An asynchronous copy stays wide, however few threads that leaves busy.
  if (access.code == Opcode::CopyTile)
    return with_near_lanes(blocked_layout(shape, wanted.axis, wanted.vector, team, wanted.vector), strides,
                           wanted.vector * wanted.element_bytes);
  bool has_home = data && layouts_[family(data)];
  if (has_home && coalesces_well(wanted, strides, home(data), shape, team)) return home(data);
  int vector = vector_beside_wider_elements(access, wanted);
  Layout layout =
      with_near_lanes(blocked_layout(shape, wanted.axis, vector, team), strides, vector * wanted.element_bytes);
  if (data && is_folded_across(data, wanted.axis)) layout = with_warps_along(layout, shape, wanted.axis, vector);
  // A bound then cuts off the same registers of every warp. A scan is cheaper on long pieces.
  if (!has_scans_) layout = with_warps_interleaved(layout, shape, wanted.axis);
  if (has_home) return with_warps_of(home(data), layout, wanted, strides, shape);
  if (!is_state(data ? data : access.operands[2])) return layout;
  Layout by_rows = with_adjacent_rows(layout, shape, wanted.axis);
  return lines_touched(strides, by_rows) <= 2 * lines_touched(strides, layout) ? by_rows : layout;
}

Layout LayoutChoice::nearest_layout(const Op& op, const Layout& wanted) {
  return op.code == Opcode::InlineAsm ? with_whole_runs(wanted, op.get(Attr::Pack)) : wanted;
}

Layout LayoutChoice::rebuilding_layout(const Op& op, const Layout& wanted) const {
  Layout layout = nearest_layout(op, wanted);
  if (!is_long_division(function_, op) || (producer_ && function_.encloses(producer_, op.block))) return layout;
  for (uint32_t& lane : layout.lanes) {
    if (lane != 0 || layout.registers.empty()) continue;
    lane = layout.registers.back();
    layout.registers.pop_back();
  }
  return plan_shuffles(layout, wanted, Scalar::I64) ? layout : wanted;
}

Layout LayoutChoice::working_layout(const Op& op) const {
  if (is_access(op)) return access_layout(op);
  if (is_dot(op)) return dot_result_layout(instruction_of(function_, op, target_), function_, op, team_, whole_rows_);
  if (op.code == Opcode::BoxStore)
    return layout_for_stored_boxes(home_or_default(op.operands[0]), function_.type(op.operands[0]),
                                   op.get<int>(Attr::Axis), team_);
  if (op.code != Opcode::Reduce && !op.results.empty() && has_layout(op.result()))
    return nearest_layout(op, home(op.result()));
  if (Value operand = first_with_home(op)) return home(operand);
  if (auto wished = wished_of_reductions_.find(op.id); wished != wished_of_reductions_.end()) return wished->second;
  if (op.code == Opcode::ToShared) {
    const Type& shared = function_.type(op.result());
    if (int vector = op.get<int>(Attr::Pack))
      return turning_layout(shared, op.get<int>(Attr::Axis), vector, slabs_of(function_, shared).axis, team_);
    return blocked_layout(shared.shape, slabs_of(function_, shared).axis, widest_access_bytes / stored_bytes(shared),
                          team_);
  }
  return home_or_default(op.operands[0]);
}

Layout LayoutChoice::reduced_layout(const Op& reduce, const Layout& working) const {
  Layout copied = without_axis(working, function_.type(reduce.operands[0]).shape, reduce.get<int>(Attr::Axis));
  Value result = reduce.result();
  if (!has_layout(result) || is_deferred_[reduce.id.index]) return copied;
  // Without a home, the result stays as it comes, until it is broadcast to where its operand lay.
  const std::optional<Layout>& home = layouts_[family(result)];
  int conversions = home ? 1 : broadcasts_[family(result)];
  // Rows that a warp folds alone can be finished one by one. Sharing them out would keep all of them unpacked at once.
  uint32_t along = axis_mask(function_.type(reduce.operands[0]).shape, reduce.get<int>(Attr::Axis));
  if (broadcasts_[family(result)] != 0 && register_count(working) > most_waiting_registers &&
      std::ranges::none_of(working.warps, [&](uint32_t basis) { return basis & along; }))
    return copied;
  auto cost_of = [&](const Folding& folding) {
    int cost = conversion_cost(folding.result, home.value_or(copied), function_.type(result).element);
    return folding.cost + (cost == 0 ? 0 : conversions * (cost + conversion_delay));
  };
  Folding scattered = plan_folding(function_, reduce, working, true);
  return cost_of(scattered) < cost_of(plan_folding(function_, reduce, working, false)) ? scattered.result : copied;
}

Layout LayoutChoice::operand_layout(const Op& op, size_t operand, const Layout& working) const {
  const Type& type = function_.type(op.operands[operand]);
  auto result_shape = [&]() -> const Shape& { return function_.type(op.result()).shape; };
  switch (op.code) {
    case Opcode::Broadcast: return project(working, result_shape(), type.shape, op.attributes.list(Attr::Axes));
    case Opcode::Transpose:
      return project(working, result_shape(), type.shape, inverse_permutation(op.attributes.list(Attr::Axes)));
    case Opcode::Dot:
    case Opcode::DotAsync:
      if (operand == 2) return working;
      if (operand > 2)
        return dot_scales_layout(*instruction_of(function_, op, target_), function_, op, static_cast<int>(operand) - 3,
                                 working);
      return dot_operand_layout(*instruction_of(function_, op, target_), function_, op, static_cast<int>(operand),
                                working);
    case Opcode::Gather: return operand == 0 ? home_or_default(op.operands[0]) : working;
    case Opcode::Histogram: return home_or_default(op.operands[0]);
    default: return working;
  }
}

}  // namespace tegula::gpu
