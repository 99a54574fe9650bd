#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "analysis/index_forms.h"
#include "gpu/guards/assumptions.h"

namespace tegula::gpu {

/// A function's integers as the launcher can bound them: from the arguments, the grid, and the ranges of program ids,
/// loop indices and positions. These are drafts. Only a `Claim` that is committed puts any of them in the recipe.
class LaunchTerms {
 public:
  /// None stands for a value that the launcher cannot bound, and spreads to whatever is made from it.
  using Term = ir::Id<struct DraftTag>;
  using Kind = ir::Term::Kind;

  explicit LaunchTerms(analysis::IndexForms& forms) : forms_(forms), function_(forms.function()) {}

  /// Covers every element of the value, in every program and iteration.
  Term of(ir::Value value);
  Term of(const analysis::Polynomial& polynomial);
  /// Where the launcher cannot bound a factor, takes it for any 32-bit number. Nothing if that makes the bound reach
  /// 62 bits in an ordinary launch.
  Term loosely(const analysis::Polynomial& polynomial);
  Term constant(int64_t number) { return leaf({.number = number}); }
  Term apply(Kind kind, Term lhs, Term rhs);
  Term below(Term count) { return apply(Kind::Below, count, count); }

  /// Whether the launcher knows the one number that it is.
  bool is_exact(Term term) const { return term && drafts_[term.index].exact; }
  bool is_exact(const analysis::Polynomial& polynomial);

 private:
  friend class Claim;

  struct Draft {
    ir::Term term;  ///< But for its operands.
    Term lhs;
    Term rhs;
    /// If set, this is `lhs`, provided that `rhs` stays in this range.
    std::optional<ir::Interval> proviso;
    bool exact = true;
    /// Its values in a made-up launch with large arguments and a small grid.
    ir::Interval typical;
  };

  Term add(const Draft& draft);
  Term leaf(const ir::Term& term);
  std::optional<int64_t> number(Term term) const;
  /// Whether ordinary launches might keep a term in a range.
  bool is_plausible(Term term, ir::Interval range) const;
  Term provided(Term term, Term subject, ir::Interval range);
  Term provided(Term term, const analysis::Premises& premises);

  Term draft(ir::Value value);
  Term draft_argument(ir::Value value);
  Term draft_op(const ir::Op& op);
  Term unsigned_operand(ir::Value value);
  Term evaluate(const analysis::Polynomial& polynomial, Term unbounded = {});
  Term with_remainder(const analysis::Polynomial& polynomial, analysis::Factor quotient);
  Term tightened_by_loop(Term term, const analysis::Polynomial& polynomial, analysis::Factor index);

  analysis::IndexForms& forms_;
  const ir::Function& function_;
  std::vector<Draft> drafts_;
  std::unordered_map<uint32_t, Term> by_value_;
  int depth_ = 0;
};

/// The guards that one rewrite needs. They are recorded together or, if the claim is dropped, not at all.
class Claim {
 public:
  Claim(LaunchTerms& terms, analysis::IndexForms& forms) : terms_(terms), forms_(forms) {}

  /// False if the launcher cannot bound it, or if ordinary launches would fail the guard.
  bool require(LaunchTerms::Term term, ir::Interval range);
  /// The same, but free where the facts prove it.
  bool require(const analysis::Polynomial& polynomial, ir::Interval range);
  bool require(const analysis::Premises& premises);

  void commit(Assumptions& assumptions);
  /// Puts a term in the recipe, with the guards that it rests on.
  uint16_t place(LaunchTerms::Term term, Assumptions& assumptions);

 private:
  LaunchTerms& terms_;
  analysis::IndexForms& forms_;
  std::vector<std::pair<LaunchTerms::Term, ir::Interval>> guards_;
  std::unordered_map<uint32_t, uint16_t> places_;
};

}  // namespace tegula::gpu
