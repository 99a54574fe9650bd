#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "ir/function.h"

namespace tegula::analysis {

/// An unknown of a polynomial. A value counts as signed.
struct Factor {
  ir::Value value;     ///< A scalar, or a tile that varies along `axis` alone. None for the position along `axis`.
  int32_t axis = -1;   ///< Of the tile that the polynomial describes; -1 for a scalar.
  int32_t extent = 0;  ///< Of a position: it runs from 0 to extent - 1.

  static Factor position(int32_t axis, int32_t extent) { return {{}, axis, extent}; }
  bool is_scalar() const { return axis < 0; }
  bool is_position() const { return !value; }
  /// A tile of which only the axis is known.
  bool is_index() const { return value && axis >= 0; }
  friend auto operator<=>(const Factor&, const Factor&) = default;
};

struct Monomial {
  int64_t coefficient = 0;
  SmallVector<Factor, 3> factors;  ///< Ascending; a power is a repetition.

  friend bool operator==(const Monomial&, const Monomial&) = default;
};

/// A sum of products over the unbounded integers, in one canonical form: two index expressions that are equal by
/// algebra compare equal however they were written, and their difference cancels. Coefficients wrap at 64 bits.
class Polynomial {
 public:
  Polynomial() = default;
  Polynomial(int64_t number) { *this += Monomial{number, {}}; }
  explicit Polynomial(Factor factor) : monomials_{{1, {factor}}} {}
  explicit Polynomial(const Monomial& monomial) { *this += monomial; }

  const std::vector<Monomial>& monomials() const { return monomials_; }
  bool is_zero() const { return monomials_.empty(); }
  bool is_constant() const { return is_zero() || monomials_.back().factors.empty(); }
  int64_t constant_term() const { return coefficient_of({}); }
  /// The coefficient that this has for the factors of `like`.
  int64_t coefficient_of(const Monomial& like) const;
  /// Whether every coefficient fits so many bits, signed.
  bool coefficients_fit(int bits) const;

  template <typename Test>
  bool any_factor(const Test& test) const {
    for (const Monomial& monomial : monomials_)
      for (const Factor& factor : monomial.factors)
        if (test(factor)) return true;
    return false;
  }
  /// The sum of the monomials that pass a test.
  template <typename Test>
  Polynomial only(const Test& test) const {
    Polynomial part;
    for (const Monomial& monomial : monomials_)
      if (test(monomial)) part.monomials_.push_back(monomial);
    return part;
  }
  /// The monomials whose factors are all scalars: for a tile without an index, its first element.
  Polynomial scalar_part() const;

  /// The monomials that `divisor` divides, divided. The rest are dropped.
  Polynomial quotient(const Monomial& divisor) const;
  Polynomial quotient(Factor factor) const { return quotient(Monomial{1, {factor}}); }
  Polynomial substituted(Factor factor, const Polynomial& replacement) const;
  /// Axis `a` becomes `axes[a]`.
  Polynomial on_axes(std::span<const int32_t> axes) const;

  Polynomial& operator+=(const Monomial& monomial);
  friend Polynomial operator+(Polynomial lhs, const Polynomial& rhs);
  friend Polynomial operator-(Polynomial lhs, const Polynomial& rhs);
  friend Polynomial operator*(const Polynomial& lhs, const Polynomial& rhs);
  friend bool operator==(const Polynomial&, const Polynomial&) = default;

  /// Computes it by Horner's rule, with `algebra.constant(number)`, `factor(factor)`, `add(a, b)` and `mul(a, b)`.
  /// Later values join last, so what a loop does not change is a subexpression of its own.
  template <typename Algebra>
  auto evaluate(Algebra& algebra) const -> decltype(algebra.constant(0)) {
    if (is_constant()) return algebra.constant(constant_term());
    Factor factor = commonest_factor();
    Polynomial times = quotient(factor);
    auto rest = (*this - times * Polynomial(factor)).evaluate(algebra);
    auto multiplier = times.evaluate(algebra);
    return algebra.add(rest, algebra.mul(algebra.factor(factor), multiplier));
  }

 private:
  Factor commonest_factor() const;

  std::vector<Monomial> monomials_;  ///< Ascending by factors; no coefficient is zero.
};

}  // namespace tegula::analysis
