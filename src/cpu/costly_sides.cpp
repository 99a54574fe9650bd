#include "cpu/costly_sides.h"

#include <algorithm>
#include <map>
#include <set>

namespace tegula::cpu {
namespace {

using ir::Op;
using ir::Opcode;
using ir::Value;

/// Fewer ops cost less than a branch that is guessed wrong. More would defeat the limits on a loop's size.
constexpr size_t least_ops = 40, most_ops = 128;

/// The results of the element-wise ops in a block that serve nothing but these uses of some tiles.
std::set<Value> serving_only(const ir::Function& function, ir::BlockId block, ir::Values open,
                             const std::vector<uint32_t>& uses) {
  std::set<Value> found;
  std::map<Value, uint32_t> uses_seen;
  while (!open.empty() && found.size() <= most_ops) {
    Value tile = open.back();
    open.pop_back();
    const Op* op = function.definition(tile);
    if (++uses_seen[tile] < uses[tile.index] || !op || op->block != block || !has_trait(op->code, ir::Elementwise))
      continue;
    found.insert(tile);
    open.append(op->operands);
  }
  return found;
}

/// The tiles outside a computation that one of its results depends on, apart from splats.
std::set<Value> inputs_of(const ir::Function& function, const std::set<Value>& computation, Value result) {
  std::set<Value> inputs, seen;
  for (ir::Values open{result}; !open.empty();) {
    Value tile = open.back();
    open.pop_back();
    if (!seen.insert(tile).second || function.definition(tile, Opcode::Splat)) continue;
    computation.contains(tile) ? open.append(function.definition(tile)->operands) : void(inputs.insert(tile));
  }
  return inputs;
}

}  // namespace

CostlySides::CostlySides(const ir::Function& function, const std::vector<uint32_t>& uses)
    : function_(function), is_included_(function.value_count()) {
  std::map<std::pair<Value, uint32_t>, std::vector<const Op*>> selects;
  function.walk([&](const Op& op) {
    if (op.code == Opcode::Select && function.type(op.operands[0]).is_tile())
      selects[{op.operands[0], op.block.index}].push_back(&op);
  });
  for (const auto& [condition, group] : selects)
    if (!add(group, 1, uses)) add(group, 2, uses);
}

const CostlySide* CostlySides::of(const Op& select) const {
  auto found = by_select_.find(select.id.index);
  return found == by_select_.end() ? nullptr : &found->second;
}

/// Whichever select is evaluated first computes the sides of all. So all must exist by then, and need the same inputs.
bool CostlySides::add(std::span<const Op* const> selects, int operand, const std::vector<uint32_t>& uses) {
  CostlySide side{operand};
  for (const Op* select : selects) side.results.push_back(select->operands[operand]);
  std::set<Value> computation = serving_only(function_, selects[0]->block, side.results, uses);
  if (computation.size() < least_ops || computation.size() > most_ops) return false;
  const auto& ops = function_.block(selects[0]->block).ops;
  auto first = std::ranges::find(ops, selects[0]->id);
  std::set<Value> inputs = inputs_of(function_, computation, side.results[0]);
  for (Value result : side.results) {
    if (!computation.contains(result) || std::find(ops.begin(), first, function_.definition(result)->id) == first ||
        inputs_of(function_, computation, result) != inputs)
      return false;
  }
  for (Value input : inputs) side.inputs.push_back(input);
  for (Value tile : computation) is_included_[tile.index] = true;
  for (const Op* select : selects) by_select_[select->id.index] = side;
  return true;
}

}  // namespace tegula::cpu
