#pragma once

#include <algorithm>
#include <set>

#include "ir/function.h"

namespace tegula::ir {

/// Whether `test` holds for an op of the block or of the regions in it.
template <typename Test>
bool any_op(const Function& function, BlockId block, const Test& test) {
  return std::ranges::any_of(function.block(block).ops, [&](OpId id) {
    const Op& op = function.op(id);
    return test(op) || std::ranges::any_of(op.regions, [&](BlockId region) { return any_op(function, region, test); });
  });
}

template <typename Test>
bool any_op(const Function& function, const Test& test) {
  return any_op(function, Function::body(), test);
}

inline bool has_op(const Function& function, Opcode code, BlockId block = Function::body()) {
  return any_op(function, block, [&](const Op& op) { return op.code == code; });
}

inline bool has_loop(const Function& function, BlockId block = Function::body()) {
  return any_op(function, block, [](const Op& op) { return info(op.code).rule == TypeRule::Loop; });
}

/// The outermost loop around an op; null if there is none.
inline const Op* outermost_loop(const Function& function, const Op& op) {
  const Op* loop = nullptr;
  for (OpId owner = function.block(op.block).owner; owner; owner = function.block(function.op(owner).block).owner)
    if (info(function.op(owner).code).rule == TypeRule::Loop) loop = &function.op(owner);
  return loop;
}

/// What a nest of ops such as `And` joins, from left to right. Each comes once: a mask that a loop narrows may reach
/// one test by exponentially many paths.
inline std::vector<Value> joined_by(const Function& function, Opcode code, Value whole) {
  std::vector<Value> parts;
  std::set<Value> seen;
  for (std::vector<Value> open{whole}; !open.empty();) {
    Value value = open.back();
    open.pop_back();
    if (!seen.insert(value).second) continue;
    if (const Op* op = function.definition(value, code))
      open.insert(open.end(), {op->operands[1], op->operands[0]});
    else
      parts.push_back(value);
  }
  return parts;
}

}  // namespace tegula::ir
