#include "analysis/sweeps.h"

#include <algorithm>
#include <bit>

namespace tegula::analysis {
namespace {

using namespace ir;

constexpr int64_t longest_span = 1 << 22;

/// A tile of distinct addresses at constant strides.
struct Pattern {
  Polynomial first;
  Polynomial positions;
  int64_t span = 0;  ///< In bytes, from the lowest to past the highest.
};

std::optional<Pattern> pattern_of(IndexForms& forms, const Op& access) {
  const std::optional<IndexForm>& address = forms.wrapped(access.operands[0]);
  auto wraps_at_32_bits = [](const Premise& premise) {
    return premise.range == Interval::of_width(32) || premise.range == Interval{0, UINT32_MAX};
  };
  if (!address || !std::ranges::all_of(address->premises, wraps_at_32_bits)) return std::nullopt;
  const Type& tile = forms.function().type(access.operands[2]);
  Pattern pattern{.first = address->value.scalar_part(), .span = byte_width(tile.element)};
  pattern.positions = address->value - pattern.first;
  std::vector<Monomial> axes = pattern.positions.monomials();
  std::ranges::sort(axes, {}, &Monomial::coefficient);
  int64_t elements = 1;
  for (const Monomial& axis : axes) {
    if (axis.factors.size() != 1 || !axis.factors[0].is_position()) return std::nullopt;
    if (axis.coefficient < pattern.span || axis.coefficient > longest_span) return std::nullopt;
    pattern.span += axis.coefficient * (axis.factors[0].extent - 1);
    elements *= axis.factors[0].extent;
  }
  return elements == tile.elements() && pattern.span <= longest_span ? std::optional(pattern) : std::nullopt;
}

bool is_in_loop(const Function& function, Value value) {
  for (OpId owner = function.block(function.block_of(value)).owner; owner;
       owner = function.block(function.op(owner).block).owner)
    if (info(function.op(owner).code).rule == TypeRule::Loop) return true;
  return false;
}

}  // namespace

bool meet_in_place(IndexForms& forms, const Op& first, const Op& second, bool in_other_iterations) {
  std::optional<Pattern> one = pattern_of(forms, first), other = pattern_of(forms, second);
  if (!one || !other || one->positions != other->positions || one->span != other->span) return false;
  auto period = static_cast<int64_t>(std::bit_ceil<uint64_t>(one->span));
  auto may_differ = [&](const Monomial& monomial) {
    return in_other_iterations &&
           std::ranges::any_of(monomial.factors, [&](Factor f) { return is_in_loop(forms.function(), f.value); });
  };
  return forms.divides(period, one->first - other->first) && forms.divides(period, one->first.only(may_differ)) &&
         forms.divides(period, other->first.only(may_differ));
}

bool moves_on(IndexForms& forms, const Op& access) {
  const Function& function = forms.function();
  OpId loop = function.block(access.block).owner;
  std::optional<Pattern> pattern = pattern_of(forms, access);
  if (!pattern || !loop || function.op(loop).code != Opcode::For) return false;
  Factor index{function.block(access.block).arguments[0]};
  int64_t step = pattern->first.coefficient_of({1, {index}});
  Polynomial rest = pattern->first - Polynomial(Monomial{step, {index}});
  return step >= -longest_span && step <= longest_span && std::abs(step) >= pattern->span &&
         !rest.any_factor(
             [&](Factor factor) { return function.encloses(access.block, function.block_of(factor.value)); });
}

}  // namespace tegula::analysis
