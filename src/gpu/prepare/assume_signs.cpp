#include "gpu/prepare/passes.h"

#include <algorithm>
#include <array>

#include "gpu/guards/launch_terms.h"
#include "ir/rewriter.h"
#include "ir/search.h"

namespace tegula::gpu {

using namespace ir;

namespace {

/// The signed divisions of tiles that some address or mask is computed from.
std::vector<const Op*> divisions_in_accesses(const Function& function) {
  std::vector<Value> pending;
  function.walk([&](const Op& op) {
    if (info(op.code).rule == TypeRule::Memory) pending.insert(pending.end(), {op.operands[0], op.operands[1]});
  });
  std::vector<const Op*> divisions;
  std::vector<bool> seen(function.value_count());
  while (!pending.empty()) {
    Value value = pending.back();
    pending.pop_back();
    if (seen[value.index] || !function.type(value).is_tile()) continue;
    seen[value.index] = true;
    const Op* op = function.definition(value);
    if (!op) {
      // A carried tile: what it starts as is what the launcher might bound.
      const Op& loop = function.op(function.block(function.block_of(value)).owner);
      pending.push_back(loop.operands[function.position(value) + (loop.code == Opcode::While ? 1 : 0)]);
    } else if (has_trait(op->code, Pure)) {
      if (op->code == Opcode::SDiv || op->code == Opcode::SRem) divisions.push_back(op);
      pending.insert(pending.end(), op->operands.begin(), op->operands.end());
    }
  }
  return divisions;
}

class MakeUnsigned : public Rewriter {
 public:
  MakeUnsigned(const Function& function, const std::vector<bool>& chosen) : Rewriter(function), chosen_(chosen) {}

 private:
  void rewrite(const Op& op) override {
    if (!chosen_[op.id.index]) return copy(op);
    map(op.result(), builder.apply(op.code == Opcode::SDiv ? Opcode::UDiv : Opcode::URem, mapped(op.operands)));
  }

  const std::vector<bool>& chosen_;
};

/// By axis: the largest id whose multiples, as the kernel takes them, all fit 32 bits with a block to spare.
using IdLimits = std::array<int64_t, 3>;

IdLimits find_id_limits(const Function& function) {
  IdLimits limits{INT32_MAX, INT32_MAX, INT32_MAX};
  function.walk([&](const Op& op) {
    const Op* id = op.code == Opcode::Mul ? function.definition(op.operands[0], Opcode::ProgramId) : nullptr;
    int64_t block = id ? constant_integer(function, op.operands[1]).value_or(0) : 0;
    if (block > 0) limits[id->get(Attr::Axis)] = std::min(limits[id->get(Attr::Axis)], INT32_MAX / block - 1);
  });
  return limits;
}

int64_t count_unknown_signs(const Function& function) {
  analysis::Facts facts(function);
  return std::ranges::count_if(divisions_in_accesses(function),
                               [&](const Op* division) { return facts.of(division->operands[0]).range.least < 0; });
}

class IdBrancher : public Rewriter {
 public:
  explicit IdBrancher(const Function& function) : Rewriter(function), limits_(find_id_limits(function)) {}

  Function branch() {
    Values arguments = target.block(Function::body()).arguments;
    Value is_small = builder.boolean(true);
    for (int axis : {0, 1, 2}) {
      if (limits_[axis] == INT32_MAX) continue;
      Value id = builder.apply(Opcode::ProgramId, {}, {{Attr::Axis, axis}});
      is_small = builder.apply(Opcode::And, {is_small, builder.compare(Compare::Le, id, builder.i32(limits_[axis]))});
    }
    auto body = [&](bool knows_limits) {
      knows_limits_ = knows_limits;
      return inline_block(Function::body(), arguments);
    };
    builder.branch(is_small, [&] { return body(true); }, [&] { return body(false); });
    builder.emit(Opcode::Yield);
    remove_dead_code(target);
    return std::move(target);
  }

 private:
  void rewrite(const Op& op) override {
    copy(op);
    if (op.code == Opcode::ProgramId && knows_limits_)
      map(op.result(), builder.apply_constant(Opcode::SMin, mapped(op.result()), limits_[op.get(Attr::Axis)]));
  }

  IdLimits limits_;
  bool knows_limits_ = false;
};

}  // namespace

Function branch_on_small_ids(const Function& function) {
  int64_t unknown = has_op(function, Opcode::Dot) ? 0 : count_unknown_signs(function);
  if (unknown == 0) return function;
  Function branched = IdBrancher(function).branch();
  return count_unknown_signs(branched) < 2 * unknown ? branched : function;
}

Function assume_signs(const Function& function, Assumptions& assumptions) {
  if (!assumptions.allowed()) return function;
  std::vector<const Op*> divisions = divisions_in_accesses(function);
  if (divisions.empty()) return function;

  analysis::Facts facts(function);
  analysis::IndexForms forms(function, facts);
  LaunchTerms terms(forms);
  std::vector<bool> chosen(function.op_count());
  for (const Op* division : divisions) {
    Claim claim(terms, forms);
    chosen[division->id.index] = std::ranges::all_of(division->operands, [&](Value operand) {
      return facts.of(operand).range.least >= 0 || claim.require(terms.of(operand), {0, INT64_MAX});
    });
    if (chosen[division->id.index]) claim.commit(assumptions);
  }
  return MakeUnsigned(function, chosen).run();
}

}  // namespace tegula::gpu
