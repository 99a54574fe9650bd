#include "gpu/plan/spread.h"

#include <algorithm>

#include "support/bits.h"

namespace tegula::gpu {

using namespace ir;

Spread::Spread(const Function& function, int lanes)
    : function_(function), lane_bits_(lanes - 1), values_(function.value_count()), is_own_(function.value_count()) {
  visit(Function::body());
}

Spread::Known Spread::of(const Op& op) const {
  auto all = static_cast<uint32_t>(next_power_of_two(function_.warps * (lane_bits_ + 1)) - 1);
  uint32_t bits = 0;
  for (Value operand : op.operands) bits |= thread_bits(operand);
  switch (op.code) {
    case Opcode::ThreadId: return {all, true};
    case Opcode::Elect: return {lane_bits_};
    case Opcode::Mma:
    case Opcode::Mfma:
    case Opcode::Wmma:
    case Opcode::LoadTurned:
    case Opcode::Wgmma:
    case Opcode::LoadColumns:
    case Opcode::LoadMatrix: return {all};
    case Opcode::ReduceLanes: return {bits & ~lane_bits_};
    case Opcode::ShuffleLanes:
      return {op.get<Shuffle>(Attr::Shuffle) == Shuffle::Index && is_uniform(op.operands[1]) ? bits & ~lane_bits_
                                                                                             : bits};
    default: break;
  }
  std::optional<uint64_t> constant = op.operands.size() == 2 ? constant_bits(function_, op.operands[1]) : std::nullopt;
  if (!constant || !values_[op.operands[0].index].is_field) return {bits};
  int shift = values_[op.operands[0].index].shift;
  auto under = [&](uint64_t mask) { return bits & static_cast<uint32_t>(shift >= 0 ? mask >> shift : mask << -shift); };
  auto amount = static_cast<int>(*constant % 32);
  if (op.code == Opcode::And) return {under(*constant), true, shift};
  if (op.code == Opcode::LShr) return {under(~uint64_t{0} << amount), true, shift - amount};
  return {bits, op.code == Opcode::Shl && shift + amount < 32, shift + amount};
}

bool Spread::is_own(const Op& op) const {
  return op.code == Opcode::ProgramId || has_trait(op.code, Reads) ||
         std::ranges::any_of(op.operands, [&](Value operand) { return is_own_[operand.index]; });
}

void Spread::visit(BlockId block) {
  for (OpId id : function_.block(block).ops) {
    const Op& op = function_.op(id);
    if (op.regions.empty()) {
      Known known = of(op);
      bool own = is_own(op);
      for (Value result : op.results) values_[result.index] = known, is_own_[result.index] = own;
      continue;
    }
    auto join = [&](std::span<const Value> into, std::span<const Value> from) {
      for (size_t i = 1; i <= op.results.size(); ++i) {
        Value to = into[into.size() - i], value = from[from.size() - i];
        values_[to.index].bits |= thread_bits(value);
        if (!is_common(value)) is_own_[to.index] = true;
      }
    };
    // A second round sees what a loop's first one hands on, which is all that most loops add.
    for (BlockId region : op.code == Opcode::If ? op.regions : SmallVector<BlockId, 2>{op.regions[0], op.regions[0]}) {
      if (op.code != Opcode::If) join(op.results, op.operands), join(function_.block(region).arguments, op.results);
      visit(region);
      join(op.results, function_.terminator(region).operands);
    }
  }
}

}  // namespace tegula::gpu
