#include "analysis/polynomial.h"

#include <algorithm>

#include "ir/interval.h"

namespace tegula::analysis {
namespace {

int64_t wrapping_sum(uint64_t a, uint64_t b) { return static_cast<int64_t>(a + b); }
int64_t wrapping_product(uint64_t a, uint64_t b) { return static_cast<int64_t>(a * b); }

bool precedes(const Monomial& a, const Monomial& b) {
  return std::lexicographical_compare(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end());
}

void insert(Monomial& monomial, Factor factor) {
  auto& factors = monomial.factors;
  factors.insert_at(std::upper_bound(factors.begin(), factors.end(), factor) - factors.begin(), factor);
}

bool remove(Monomial& monomial, Factor factor) {
  auto& factors = monomial.factors;
  size_t place = std::find(factors.begin(), factors.end(), factor) - factors.begin();
  if (place == factors.size()) return false;
  factors.erase_at(place);
  return true;
}

}  // namespace

int64_t Polynomial::coefficient_of(const Monomial& like) const {
  for (const Monomial& monomial : monomials_)
    if (monomial.factors == like.factors) return monomial.coefficient;
  return 0;
}

bool Polynomial::coefficients_fit(int bits) const {
  return std::ranges::all_of(monomials_, [&](const Monomial& m) { return ir::Interval::of(m.coefficient).fits(bits); });
}

Polynomial Polynomial::scalar_part() const {
  return only([](const Monomial& monomial) { return std::ranges::all_of(monomial.factors, &Factor::is_scalar); });
}

Polynomial Polynomial::quotient(const Monomial& divisor) const {
  Polynomial result;
  for (Monomial monomial : monomials_) {
    if (monomial.coefficient == INT64_MIN || monomial.coefficient % divisor.coefficient != 0) continue;
    monomial.coefficient /= divisor.coefficient;
    if (std::ranges::all_of(divisor.factors, [&](Factor factor) { return remove(monomial, factor); }))
      result += monomial;
  }
  return result;
}

Polynomial Polynomial::substituted(Factor factor, const Polynomial& replacement) const {
  Polynomial times = quotient(factor);
  if (times.is_zero()) return *this;
  return *this - times * Polynomial(factor) + times.substituted(factor, replacement) * replacement;
}

Polynomial Polynomial::on_axes(std::span<const int32_t> axes) const {
  Polynomial result;
  for (const Monomial& monomial : monomials_) {
    Monomial moved{monomial.coefficient, {}};
    for (Factor factor : monomial.factors) {
      if (!factor.is_scalar()) factor.axis = axes[factor.axis];
      insert(moved, factor);
    }
    result += moved;
  }
  return result;
}

Polynomial& Polynomial::operator+=(const Monomial& monomial) {
  if (monomial.coefficient == 0) return *this;
  auto place = std::lower_bound(monomials_.begin(), monomials_.end(), monomial, precedes);
  if (place == monomials_.end() || place->factors != monomial.factors) {
    monomials_.insert(place, monomial);
    return *this;
  }
  place->coefficient = wrapping_sum(place->coefficient, monomial.coefficient);
  if (place->coefficient == 0) monomials_.erase(place);
  return *this;
}

Polynomial operator+(Polynomial lhs, const Polynomial& rhs) {
  for (const Monomial& monomial : rhs.monomials_) lhs += monomial;
  return lhs;
}

Polynomial operator-(Polynomial lhs, const Polynomial& rhs) {
  for (const Monomial& monomial : rhs.monomials_)
    lhs += Monomial{wrapping_product(monomial.coefficient, -1), monomial.factors};
  return lhs;
}

Polynomial operator*(const Polynomial& lhs, const Polynomial& rhs) {
  Polynomial result;
  for (const Monomial& a : lhs.monomials_) {
    for (const Monomial& b : rhs.monomials_) {
      Monomial product{wrapping_product(a.coefficient, b.coefficient), a.factors};
      for (Factor factor : b.factors) insert(product, factor);
      result += product;
    }
  }
  return result;
}

Factor Polynomial::commonest_factor() const {
  std::pair<int64_t, Factor> best{0, {}};
  for (const Monomial& monomial : monomials_) {
    for (Factor factor : monomial.factors) {
      auto has_it = [&](const Monomial& other) { return std::ranges::count(other.factors, factor) != 0; };
      best = std::max(best, {std::ranges::count_if(monomials_, has_it), factor});
    }
  }
  return best.second;
}

}  // namespace tegula::analysis
