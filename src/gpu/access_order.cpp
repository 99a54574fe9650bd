#include "gpu/access_order.h"

#include <algorithm>
#include <ranges>

#include "analysis/sweeps.h"
#include "ir/search.h"

namespace tegula::gpu {

using namespace ir;

bool AccessOrder::is_independent(const Op& access, const Op& other) {
  // To a load, an atomic that returns nothing is one more store, unless the load has to wait for it.
  bool only_writes = other.code == Opcode::Atomic && uses_[other.result().index] == 0 &&
                     (analysis::acquires(other) ? !follows_acquire_[access.id.index]
                                                : other.get<Ordering>(Attr::Ordering) == Ordering::Relaxed);
  if (analysis::is_fence(other) && !(only_writes && access.code == Opcode::Load)) return false;
  // A box is only stored where it is independent of the other accesses.
  if (info(other.code).rule != TypeRule::Memory && other.code != Opcode::StreamLoad) return true;
  if (!has_trait(access.code, Writes) && !has_trait(other.code, Writes)) return true;
  return assumptions_.assume_disjoint(dependences_.roots(access.operands[0]), dependences_.roots(other.operands[0]));
}

bool AccessOrder::may_load_early(const Op& load, BlockId scope) {
  const Op* loop = outermost_loop(function_, load);
  bool is_free = !analysis::is_fence(load);
  bool is_past = false;
  function_.walk(scope, [&](const Op& other) {
    is_past |= &other == &load;
    if (!is_past || (loop && function_.encloses(loop->regions[0], other.block)))
      is_free =
          is_free && ((is_past && scope == load.block && writes_back(load, other)) || is_independent(load, other));
  });
  return is_free;
}

bool AccessOrder::writes_back(const Op& load, const Op& other) const {
  if (other.code != Opcode::Store || other.block != load.block || other.operands[0] != load.operands[0] ||
      function_.type(other.operands[2]) != function_.type(load.result()) || !outermost_loop(function_, load))
    return false;
  analysis::Facts facts(function_);
  analysis::IndexForms forms(function_, facts);
  return analysis::moves_on(forms, load);
}

bool AccessOrder::may_load_again(const Op& load) {
  bool is_free = true;
  function_.walk([&](const Op& other) { is_free = is_free && is_independent(load, other); });
  return is_free;
}

bool AccessOrder::may_store_late(const Op& store) {
  const Op* loop = outermost_loop(function_, store);
  bool is_free = true;
  bool is_past = false;
  function_.walk([&](const Op& other) {
    bool may_follow = is_past || (loop && function_.encloses(loop->regions[0], other.block));
    if (&other != &store && (may_follow || has_trait(other.code, Writes)))
      is_free = is_free && is_independent(store, other);
    is_past |= &other == &store;
  });
  return is_free;
}

const Op* outermost_loop(const Function& function, const Op& op) {
  const Op* loop = nullptr;
  for (OpId owner = function.block(op.block).owner; owner; owner = function.block(function.op(owner).block).owner)
    if (info(function.op(owner).code).rule == TypeRule::Loop) loop = &function.op(owner);
  return loop;
}

bool is_innermost(const Function& function, BlockId block) { return !has_loop(function, block); }

int most_dots_in_a_block(const Function& function) {
  std::vector<int> dots(function.block_count());
  function.walk([&](const Op& op) { dots[op.block.index] += op.code == Opcode::Dot; });
  return std::ranges::max(dots);
}

bool maps_elements(const Op& op) {
  return has_trait(op.code, Elementwise) || (op.code == Opcode::InlineAsm && !op.get(Attr::Impure));
}

std::vector<bool> find_dot_feeders(const Function& function) {
  std::vector<const Op*> ops;
  function.walk([&](const Op& op) { ops.push_back(&op); });
  std::vector<bool> feeds(function.value_count());
  auto is_matrix = [](const Type& type) { return type.rank() == 2 && type.shape[0] > 1 && type.shape[1] > 1; };
  for (const Op* op : std::views::reverse(ops)) {
    bool passes_on = maps_elements(*op) || op->code == Opcode::Transpose || op->code == Opcode::Reshape ||
                     (op->code == Opcode::Broadcast && is_matrix(function.type(op->operands[0])));
    if (op->code == Opcode::Dot) {
      feeds[op->operands[0].index] = feeds[op->operands[1].index] = true;
    } else if (passes_on && std::ranges::any_of(op->results, [&](Value result) { return feeds[result.index]; })) {
      for (Value operand : op->operands) feeds[operand.index] = true;
    }
  }
  return feeds;
}

}  // namespace tegula::gpu
