#include "analysis/influence.h"

#include <algorithm>
#include <utility>

namespace tegula::analysis {

using namespace ir;

Influence::Influence(const Function& function, std::span<const Value> sources) : reached_(function.value_count()) {
  bool has_grown = false;
  auto reach = [&](Value value) {
    has_grown |= !reaches(value);
    reached_[value.index] = true;
  };
  auto pass_on = [&](std::span<const Value> from, std::span<const Value> to) {
    for (size_t i = 0; i < to.size(); ++i)
      if (reaches(from[i])) reach(to[i]);
  };
  std::ranges::for_each(sources, reach);
  while (std::exchange(has_grown, false))
    function.walk([&](const Op& op) {
      bool is_loop = info(op.code).rule == TypeRule::Loop;
      // Of a loop or a branch, the first operand decides what comes out, and the others are carried.
      auto inputs = std::span<const Value>(op.operands).first(is_loop ? 1 : op.operands.size());
      if (std::ranges::any_of(inputs, [&](Value input) { return reaches(input); }) ||
          (op.code == Opcode::While && reaches(function.terminator(op.regions[0]).operands[0])))
        std::ranges::for_each(op.results, reach);
      for (BlockId region : op.regions)
        pass_on(function.terminator(region).operands.from(op.code == Opcode::While), op.results);
      if (!is_loop) return;
      pass_on(op.operands.from(1), op.results);
      pass_on(op.results, function.block(op.regions[0]).arguments.from(op.code == Opcode::For));
    });
}

}  // namespace tegula::analysis
