#include "gpu/prepare/passes.h"

#include <map>

#include "gpu/dots/uses.h"
#include "gpu/guards/launch_terms.h"
#include "ir/rewriter.h"

namespace tegula::gpu {
namespace {

using namespace ir;

constexpr Interval near_bytes{0, INT32_MAX - 16};

class OffsetBounder : public Rewriter {
 public:
  OffsetBounder(const Function& function, Assumptions& assumptions)
      : Rewriter(function),
        may_guard_(assumptions.allowed() && (!assumptions.recipe.is_plain() || most_dots_in_a_block(function) > 0)),
        facts_(function),
        forms_(function, facts_),
        terms_(forms_) {
    function.walk([&](const Op& op) {
      if ((op.code != Opcode::Load && op.code != Opcode::Store) || op.get(Attr::Volatile)) return;
      Claim claim(terms_, forms_);
      Sums sums;
      if (!distance(op.operands[0], claim, sums)) return;
      claim.commit(assumptions);
      sums_.merge(sums);
    });
  }

 private:
  /// An integer as the facts bound it, and as the launcher can.
  struct Bound {
    Interval known;
    LaunchTerms::Term term;
  };
  /// By `add_ptr`: the splats in its offset, and last what varies.
  using Sums = std::map<OpId, Values>;

  Bound bound_of(Value value) { return {facts_.of(value).range, terms_.of(value)}; }
  Bound constant(int64_t number) { return {Interval::of(number), terms_.constant(number)}; }
  Bound apply(Term::Kind kind, Bound lhs, Bound rhs) {
    return {combine(kind, lhs.known, rhs.known), terms_.apply(kind, lhs.term, rhs.term)};
  }
  bool require(Bound bound, Interval range, Claim& claim) {
    return bound.known.within(range.least, range.most) || (may_guard_ && claim.require(bound.term, range));
  }

  /// A sum of 64 bits wraps as the address does, and one that only fills the zero bits of a multiple cannot.
  bool may_wrap(Value shared, Value rest) const {
    return source.type(rest).element != Scalar::I64 &&
           !facts_.of(rest).range.within(0, facts_.of(shared).divisibility - 1);
  }

  Values parts_of(Value offset, Claim& claim) {
    Values parts;
    while (const Op* sum = source.definition(offset, Opcode::Add)) {
      int shared = source.definition(sum->operands[0], Opcode::Splat) ? 0 : 1;
      Value rest = sum->operands[1 - shared];
      if (!source.definition(sum->operands[shared], Opcode::Splat)) break;
      if (may_wrap(sum->operands[shared], rest) &&
          !require(apply(Term::Kind::Add, bound_of(sum->operands[shared]), bound_of(rest)), Interval::of_width(32),
                   claim))
        break;
      parts.push_back(sum->operands[shared]);
      offset = rest;
    }
    parts.push_back(offset);
    return parts;
  }

  /// In bytes, from the scalar that a tile of pointers starts at. Nothing unless it is near.
  std::optional<Bound> distance(Value pointer, Claim& claim, Sums& sums) {
    const Op* op = source.definition(pointer);
    if (!op || !source.type(pointer).is_tile()) return std::nullopt;
    switch (op->code) {
      case Opcode::Splat: return constant(0);
      case Opcode::Hint:
      case Opcode::Broadcast:
      case Opcode::Transpose:
      case Opcode::Reshape: return distance(op->operands[0], claim, sums);
      case Opcode::AddPtr: break;
      default: return std::nullopt;
    }
    std::optional<Bound> before = distance(op->operands[0], claim, sums);
    if (!before || source.definition(op->operands[1], Opcode::Splat)) return before;
    const Values& parts = sums[op->id] = parts_of(op->operands[1], claim);
    Bound bytes = apply(Term::Kind::Mul, bound_of(parts.back()), constant(op->get(Attr::Scale)));
    Bound after = apply(Term::Kind::Add, *before, bytes);
    if (!require(bytes, near_bytes, claim) || !require(after, near_bytes, claim)) return std::nullopt;
    return after;
  }

  void rewrite(const Op& op) override {
    auto sum = sums_.find(op.id);
    if (sum == sums_.end()) return copy(op);
    Value pointer = mapped(op.operands[0]);
    for (Value part : sum->second)
      pointer = builder.apply(Opcode::AddPtr, {pointer, mapped(part)},
                              Attributes(op.attributes).set({Attr::Near, part == sum->second.back()}));
    map(op.result(), pointer);
  }

  bool may_guard_;
  analysis::Facts facts_;
  analysis::IndexForms forms_;
  LaunchTerms terms_;
  Sums sums_;
};

}  // namespace

Function bound_offsets(const Function& function, Assumptions& assumptions) {
  return OffsetBounder(function, assumptions).run();
}

}  // namespace tegula::gpu
