#include "gpu/guards/launch_terms.h"

#include <algorithm>

#include "analysis/loop_limits.h"

namespace tegula::gpu {

using namespace ir;
using analysis::Factor;
using analysis::Polynomial;
using Kind = LaunchTerms::Kind;

namespace {

constexpr int64_t typical_argument = 4096;
constexpr int64_t typical_grid_extent = 2;
/// A value from memory counts as bounded only if the facts hold it to this much; a wider one would fail its guards.
constexpr int64_t small_magnitude = 1 << 16;
/// The launcher evaluates every term at every launch, so a value at the end of a long computation is not worth it.
constexpr int max_depth = 40;
constexpr size_t max_drafts = 1 << 14;
constexpr Interval not_negative{0, INT64_MAX};

bool commutes(Kind kind) { return kind != Kind::Sub && kind != Kind::Div && kind != Kind::Rem; }

}  // namespace

LaunchTerms::Term LaunchTerms::add(const Draft& draft) {
  drafts_.push_back(draft);
  return {static_cast<uint32_t>(drafts_.size() - 1)};
}

LaunchTerms::Term LaunchTerms::leaf(const ir::Term& term) {
  int64_t given = term.kind == Kind::Argument ? typical_argument : typical_grid_extent;
  return add({.term = term, .typical = Interval::of(term.kind == Kind::Constant ? term.number : given)});
}

std::optional<int64_t> LaunchTerms::number(Term term) const {
  const Draft& draft = drafts_[term.index];
  return draft.term.kind == Kind::Constant && !draft.proviso ? std::optional(draft.term.number) : std::nullopt;
}

LaunchTerms::Term LaunchTerms::apply(Kind kind, Term lhs, Term rhs) {
  if (!lhs || !rhs) return {};
  if (kind == Kind::Add || kind == Kind::Mul) {
    int64_t identity = kind == Kind::Add ? 0 : 1;
    if (number(rhs) == identity) return lhs;
    if (number(lhs) == identity) return rhs;
  }
  Interval typical = combine(kind, drafts_[lhs.index].typical, drafts_[rhs.index].typical);
  if (number(lhs) && number(rhs) && typical.least == typical.most) return constant(typical.least);
  bool varies = kind == Kind::Below || kind == Kind::Either;
  return add({.term = {.kind = kind},
              .lhs = lhs,
              .rhs = rhs,
              .exact = !varies && is_exact(lhs) && is_exact(rhs),
              .typical = typical});
}

bool LaunchTerms::is_exact(const Polynomial& polynomial) {
  return !polynomial.any_factor([&](Factor factor) { return !factor.is_scalar() || !is_exact(of(factor.value)); });
}

bool LaunchTerms::is_plausible(Term term, Interval range) const {
  if (!term) return false;
  if (auto known = number(term)) return Interval::of(*known).within(range.least, range.most);
  // Sizes vary too much to predict an overflow, but `first - padding` is negative whatever they are.
  // A made-up launch that divides by zero says nothing.
  Interval typical = drafts_[term.index].typical;
  return range.least < 0 || typical.least >= 0 || typical.least < INT32_MIN;
}

LaunchTerms::Term LaunchTerms::provided(Term term, Term subject, Interval range) {
  if (!term || !is_plausible(subject, range)) return {};
  if (number(subject)) return term;
  const Draft& draft = drafts_[term.index];
  return add({.lhs = term, .rhs = subject, .proviso = range, .exact = draft.exact, .typical = draft.typical});
}

LaunchTerms::Term LaunchTerms::provided(Term term, const analysis::Premises& premises) {
  for (const analysis::Premise& premise : premises) term = provided(term, of(premise.value), premise.range);
  return term;
}

LaunchTerms::Term LaunchTerms::of(Value value) {
  if (auto known = by_value_.find(value.index); known != by_value_.end()) return known->second;
  Term term;
  if (depth_ < max_depth && drafts_.size() < max_drafts) {
    ++depth_;
    term = draft(value);
    --depth_;
  }
  Interval known = forms_.facts().of(value).range;
  if (!term && known.within(-small_magnitude, small_magnitude))
    term = apply(Kind::Either, constant(known.least), constant(known.most));
  return by_value_[value.index] = term;
}

LaunchTerms::Term LaunchTerms::draft(Value value) {
  Scalar element = function_.type(value).element;
  const Op* op = function_.definition(value);
  if (element == Scalar::I1 || (!is_integer(element) && element != Scalar::Ptr)) return {};
  if (!op) return draft_argument(value);
  if (element == Scalar::Ptr) return {};
  auto form = forms_.exact(value);
  if (!form || form->value.any_factor([&](Factor factor) { return factor.value == value; })) return draft_op(*op);
  return provided(of(form->value), form->premises);
}

LaunchTerms::Term LaunchTerms::draft_argument(Value value) {
  if (function_.block_of(value) == Function::body())
    return leaf({.kind = Kind::Argument,
                 .bits = static_cast<uint8_t>(bit_width(function_.type(value).element)),
                 .number = static_cast<int64_t>(function_.position(value))});
  for (const analysis::LoopLimit& limit : analysis::loop_limits(forms_, value)) {
    Term room = of(limit.room);
    Term last = limit.step == 1 ? room : apply(Kind::Div, room, of(limit.step));
    if (Term index = provided(below(apply(Kind::Add, last, constant(1))), limit.premises)) return index;
  }
  return {};
}

LaunchTerms::Term LaunchTerms::unsigned_operand(Value value) {
  Term term = of(value);
  return forms_.facts().of(value).range.least >= 0 ? term : provided(term, term, not_negative);
}

LaunchTerms::Term LaunchTerms::draft_op(const Op& op) {
  const Values& in = op.operands;
  int bits = bit_width(function_.type(op.result()).element);
  auto binary = [&](Kind kind, bool is_signed = true) {
    Term lhs = is_signed ? of(in[0]) : unsigned_operand(in[0]);
    return apply(kind, lhs, is_signed ? of(in[1]) : unsigned_operand(in[1]));
  };
  auto unwrapped = [&](Term term) { return provided(term, term, Interval::of_width(bits)); };
  switch (op.code) {
    case Opcode::Constant: return constant(*constant_integer(function_, op.result()));
    case Opcode::NumPrograms: return leaf({.kind = Kind::GridExtent, .number = op.get(Attr::Axis)});
    case Opcode::ProgramId: return below(leaf({.kind = Kind::GridExtent, .number = op.get(Attr::Axis)}));
    case Opcode::Add: return unwrapped(binary(Kind::Add));
    case Opcode::Sub: return unwrapped(binary(Kind::Sub));
    case Opcode::Mul: return unwrapped(binary(Kind::Mul));
    case Opcode::SDiv:  // Only the least integer over -1 overflows.
      return constant_integer(function_, in[1]) > 0 ? binary(Kind::Div) : unwrapped(binary(Kind::Div));
    case Opcode::UDiv: return binary(Kind::Div, false);
    case Opcode::SRem: return binary(Kind::Rem);
    case Opcode::URem: return binary(Kind::Rem, false);
    case Opcode::SMin: return binary(Kind::Min);
    case Opcode::UMin: return binary(Kind::Min, false);
    case Opcode::SMax: return binary(Kind::Max);
    case Opcode::UMax: return binary(Kind::Max, false);
    case Opcode::And: return binary(Kind::And);
    case Opcode::LShr:
    case Opcode::AShr: {
      int64_t amount = constant_integer(function_, in[1]).value_or(-1);
      if (amount < 0 || amount >= bits - 1) return {};
      Term value = unsigned_operand(in[0]);
      return apply(Kind::Div, value, constant(int64_t{1} << amount));
    }
    case Opcode::Select: {
      Term if_true = of(in[1]);
      return apply(Kind::Either, if_true, of(in[2]));
    }
    case Opcode::ZExt: return unsigned_operand(in[0]);
    case Opcode::Trunc: return unwrapped(of(in[0]));
    case Opcode::SExt: return function_.type(in[0]).element == Scalar::I1 ? Term() : of(in[0]);
    case Opcode::Hint:
    case Opcode::Splat:
    case Opcode::Broadcast:
    case Opcode::Transpose:
    case Opcode::Reshape:
    case Opcode::Slice: return of(in[0]);
    default: return {};
  }
}

LaunchTerms::Term LaunchTerms::evaluate(const Polynomial& polynomial, Term unbounded) {
  struct Algebra {
    LaunchTerms& terms;
    Term unbounded;
    Term constant(int64_t number) { return terms.constant(number); }
    Term factor(Factor f) {
      Term term = f.is_position() ? terms.below(constant(f.extent)) : terms.of(f.value);
      return term ? term : unbounded;
    }
    Term add(Term a, Term b) { return terms.apply(Kind::Add, a, b); }
    Term mul(Term a, Term b) { return terms.apply(Kind::Mul, a, b); }
  } algebra{*this, unbounded};
  return polynomial.evaluate(algebra);
}

LaunchTerms::Term LaunchTerms::loosely(const Polynomial& polynomial) {
  Term term = evaluate(polynomial, apply(Kind::Either, constant(INT32_MIN), constant(INT32_MAX)));
  Interval room = Interval::of_width(62);
  return drafts_[term.index].typical.within(room.least, room.most) ? term : Term();
}

/// Intervals forget that a loop's count depends on its start. With the index's last value in its place the two cancel:
/// `start + index * step` stays below the loop's end, and `count - 1 - index` is not negative.
LaunchTerms::Term LaunchTerms::tightened_by_loop(Term term, const Polynomial& polynomial, Factor index) {
  for (const analysis::LoopLimit& limit : analysis::loop_limits(forms_, index.value)) {
    if (limit.step.monomials().size() != 1 || is_exact(limit.room)) continue;
    Polynomial times = polynomial.quotient(index).quotient(limit.step.monomials()[0]);
    if (!times.is_constant() || times.is_zero() || !times.coefficients_fit(16)) continue;
    Polynomial last = polynomial + times * (limit.room - limit.step * Polynomial(index));
    if (!is_exact(last.scalar_part())) continue;
    if (Term bound = provided(evaluate(last), limit.premises))
      return apply(times.constant_term() > 0 ? Kind::Min : Kind::Max, term, bound);
  }
  return {};
}

/// Nor do intervals see that `x - x // d * d` is a remainder.
LaunchTerms::Term LaunchTerms::with_remainder(const Polynomial& polynomial, Factor quotient) {
  std::optional<analysis::Division> division = forms_.division(quotient.value);
  if (!division || division->divisor.value.monomials().size() != 1) return {};
  const Polynomial& dividend = division->dividend.value;
  const Polynomial& divisor = division->divisor.value;
  Polynomial times = 0 - polynomial.quotient(quotient).quotient(divisor.monomials()[0]);
  if (times.is_zero() || !times.coefficients_fit(31) || !dividend.coefficients_fit(31)) return {};
  Polynomial rest = polynomial - times * (dividend - divisor * Polynomial(quotient));
  if (rest.monomials().size() + times.monomials().size() >= polynomial.monomials().size()) return {};

  const Op& op = *function_.definition(quotient.value);
  Term lhs = division->is_signed ? of(op.operands[0]) : unsigned_operand(op.operands[0]);
  Term remainder = apply(Kind::Rem, lhs, provided(of(divisor), division->divisor.premises));
  remainder = provided(provided(remainder, of(divisor), {1, INT64_MAX}), division->dividend.premises);
  Term scaled = apply(Kind::Mul, remainder, of(times));
  return apply(Kind::Add, scaled, of(rest));
}

LaunchTerms::Term LaunchTerms::of(const Polynomial& polynomial) {
  Term term = evaluate(polynomial);
  if (!term || is_exact(term)) return term;
  Term tighter;
  polynomial.any_factor([&](Factor factor) {
    if (factor.is_scalar()) tighter = with_remainder(polynomial, factor);
    if (factor.is_scalar() && !tighter) tighter = tightened_by_loop(term, polynomial, factor);
    return bool(tighter);
  });
  return tighter ? tighter : term;
}

bool Claim::require(LaunchTerms::Term term, Interval range) {
  if (!terms_.is_plausible(term, range)) return false;
  if (!terms_.number(term)) guards_.emplace_back(term, range);
  return true;
}

bool Claim::require(const Polynomial& polynomial, Interval range) {
  return forms_.range(polynomial).within(range.least, range.most) || require(terms_.of(polynomial), range);
}

bool Claim::require(const analysis::Premises& premises) {
  return std::ranges::all_of(premises, [&](const analysis::Premise& p) { return require(p.value, p.range); });
}

void Claim::commit(Assumptions& assumptions) {
  for (auto [term, range] : guards_) assumptions.add_guard({place(term, assumptions), range.least, range.most});
}

uint16_t Claim::place(LaunchTerms::Term term, Assumptions& assumptions) {
  if (auto known = places_.find(term.index); known != places_.end()) return known->second;
  const LaunchTerms::Draft& draft = terms_.drafts_[term.index];
  ir::Term placed = draft.term;
  if (draft.lhs) {
    placed.lhs = place(draft.lhs, assumptions);
    placed.rhs = place(draft.rhs, assumptions);
  }
  if (draft.proviso) {
    assumptions.add_guard({placed.rhs, draft.proviso->least, draft.proviso->most});
    return places_[term.index] = placed.lhs;
  }
  if (commutes(placed.kind) && placed.lhs > placed.rhs) std::swap(placed.lhs, placed.rhs);
  return places_[term.index] = assumptions.add_term(placed);
}

}  // namespace tegula::gpu
