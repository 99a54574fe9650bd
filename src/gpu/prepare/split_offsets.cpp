#include "gpu/prepare/passes.h"

#include <algorithm>

#include "gpu/guards/launch_terms.h"
#include "gpu/layout/coalescing.h"
#include "ir/rewriter.h"
#include "ir/search.h"

namespace tegula::gpu {
namespace {

using namespace ir;

class OffsetSplitter : public Rewriter {
 public:
  OffsetSplitter(const Function& function, Team team, Assumptions& assumptions)
      : Rewriter(function),
        team_(team),
        assumptions_(assumptions),
        facts_(function),
        forms_(function, facts_),
        terms_(forms_) {}

 private:
  /// The axis along which the offset steps evenly for longer than the pointer is known to; -1 if there is none.
  int axis_cut_by_wrapping(const Op& sum) const {
    for (int axis = source.type(sum.result()).rank(); axis-- > 0;) {
      const analysis::AxisFacts& offset = facts_.of(sum.operands[1]).axes[axis];
      if (offset.step == 1 && facts_.of(sum.result()).axes[axis].run < offset.run &&
          facts_.of(sum.operands[0]).constancy(axis) >= offset.run)
        return axis;
    }
    return -1;
  }

  /// One or two vectors in a thread have too little to share to be worth a guard.
  bool has_few_accesses(const Op& sum, int axis) const {
    int64_t elements = source.type(sum.result()).elements() / team_.threads();
    return elements <= facts_.of(sum.result()).axes[axis].run &&
           elements * sum.get(Attr::Scale) <= 2 * widest_access_bytes;
  }

  /// Terms whose sum, without wrapping, is the offset if the claim holds. All but the last are constant along the axis.
  Values parts_of(Value offset, int axis, Claim& claim) {
    Values parts;
    while (const Op* sum = source.definition(offset, Opcode::Add)) {
      int even = facts_.of(sum->operands[0]).axes[axis].step == 0 ? 0 : 1;
      LaunchTerms::Term lhs = terms_.of(sum->operands[0]);
      if (facts_.of(sum->operands[even]).axes[axis].step != 0 ||
          !claim.require(terms_.apply(Term::Kind::Add, lhs, terms_.of(sum->operands[1])), Interval::of_width(32)))
        break;
      parts.push_back(sum->operands[even]);
      offset = sum->operands[1 - even];
    }
    parts.push_back(offset);
    return parts;
  }

  void rewrite(const Op& op) override {
    int axis =
        op.code == Opcode::AddPtr && source.type(op.operands[1]).element == Scalar::I32 ? axis_cut_by_wrapping(op) : -1;
    if (axis < 0 || has_few_accesses(op, axis)) return copy(op);
    Claim claim(terms_, forms_);
    Value pointer = mapped(op.operands[0]);
    for (Value part : parts_of(op.operands[1], axis, claim))
      pointer = builder.add_ptr(pointer, mapped(part), op.get(Attr::Scale));
    claim.commit(assumptions_);
    map(op.result(), pointer);
  }

  Team team_;
  Assumptions& assumptions_;
  analysis::Facts facts_;
  analysis::IndexForms forms_;
  LaunchTerms terms_;
};

/// A 64-bit sum of a term for the rows and one for the columns; null for any other offset.
const Op* wide_sum(const Function& function, const Op& op) {
  const Op* sum = op.code == Opcode::AddPtr ? function.definition(op.operands[1], Opcode::Add) : nullptr;
  auto is_broadcast = [&](Value term) { return function.definition(term, Opcode::Broadcast) != nullptr; };
  bool is_wide = sum && function.type(sum->result()).element == Scalar::I64;
  return is_wide && std::ranges::all_of(sum->operands, is_broadcast) ? sum : nullptr;
}

class WideOffsetSplitter : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Op& op) override {
    const Op* sum = wide_sum(source, op);
    if (!sum) return copy(op);
    Value pointer = mapped(op.operands[0]);
    for (Value term : sum->operands) pointer = builder.add_ptr(pointer, mapped(term), op.get(Attr::Scale));
    map(op.result(), pointer);
  }
};

}  // namespace

Function split_offsets(const Function& function, Team team, Assumptions& assumptions) {
  auto is_wide_sum = [&](const Op& op) { return wide_sum(function, op) != nullptr; };
  if (has_op(function, Opcode::Dot))
    return any_op(function, is_wide_sum) ? WideOffsetSplitter(function).run() : function;
  return assumptions.allowed() ? OffsetSplitter(function, team, assumptions).run() : function;
}

}  // namespace tegula::gpu
