#include "gpu/guards/assumptions.h"

#include <algorithm>

#include "support/error.h"

namespace tegula::gpu {

bool Assumptions::assume_disjoint(const analysis::Roots& first, const analysis::Roots& second) {
  if (!allowed_ || first.unknown || second.unknown) return false;
  for (uint16_t parameter : first.parameters)
    if (std::ranges::count(second.parameters, parameter) != 0) return false;

  for (uint16_t a : first.parameters) {
    for (uint16_t b : second.parameters) {
      ir::DisjointGuard guard{std::min(a, b), std::max(a, b)};
      auto same = [&](ir::DisjointGuard other) { return other.first == guard.first && other.second == guard.second; };
      if (std::ranges::none_of(recipe.disjoint_guards, same)) recipe.disjoint_guards.push_back(guard);
    }
  }
  return true;
}

uint16_t Assumptions::add_term(const ir::Term& term) {
  auto known = std::ranges::find_if(recipe.terms, [&](const ir::Term& other) {
    return other.kind == term.kind && other.bits == term.bits && other.lhs == term.lhs && other.rhs == term.rhs &&
           other.number == term.number;
  });
  size_t place = known - recipe.terms.begin();
  TEGULA_ASSERT(allowed_ && place <= UINT16_MAX);
  if (place == recipe.terms.size()) recipe.terms.push_back(term);
  return static_cast<uint16_t>(place);
}

void Assumptions::add_guard(ir::RangeGuard guard) {
  auto known = std::ranges::find(recipe.range_guards, guard.term, &ir::RangeGuard::term);
  if (known == recipe.range_guards.end()) return recipe.range_guards.push_back(guard);
  known->least = std::max(known->least, guard.least);
  known->most = std::min(known->most, guard.most);
}

}  // namespace tegula::gpu
