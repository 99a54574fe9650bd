#include "gpu/assume_signs.h"

#include <algorithm>

#include "gpu/launch_terms.h"
#include "ir/rewriter.h"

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

}  // namespace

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
