#include "ir/launch_recipe.h"

#include "ir/interval.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::ir {
namespace {

Interval evaluate(const Term& term, const Interval* earlier, std::span<const uint64_t> arguments, Grid grid) {
  using Kind = Term::Kind;
  switch (term.kind) {
    case Kind::Constant: return Interval::of(term.number);
    case Kind::Argument: return Interval::of(sign_extend(arguments[term.number], term.bits));
    case Kind::GridExtent: return Interval::of(grid[term.number]);
    case Kind::Below: return below(earlier[term.lhs]);
    case Kind::Either: return either(earlier[term.lhs], earlier[term.rhs]);
    case Kind::Add: return earlier[term.lhs] + earlier[term.rhs];
    case Kind::Sub: return earlier[term.lhs] - earlier[term.rhs];
    case Kind::Mul: return earlier[term.lhs] * earlier[term.rhs];
    case Kind::Div: return earlier[term.lhs] / earlier[term.rhs];
    case Kind::Rem: return earlier[term.lhs] % earlier[term.rhs];
    case Kind::Min: return minimum(earlier[term.lhs], earlier[term.rhs]);
    case Kind::Max: return maximum(earlier[term.lhs], earlier[term.rhs]);
    case Kind::And: return earlier[term.lhs] & earlier[term.rhs];
  }
  TEGULA_UNREACHABLE();
}

}  // namespace

std::optional<TensorMaps> follow_recipe(const LaunchRecipe& recipe, std::span<const uint64_t> arguments, Grid grid) {
  SmallVector<Interval, 96> values;
  for (const Term& term : recipe.terms)
    values.push_back(evaluate(term, values.data(), arguments, grid).wrapped(term.bits));
  for (const RangeGuard& guard : recipe.range_guards)
    if (!values[guard.term].within(guard.least, guard.most)) return std::nullopt;

  TensorMaps maps;
  auto exact = [&](uint16_t term) { return static_cast<uint64_t>(values[term].least); };
  for (const TensorMapRecipe& from : recipe.tensor_maps) {
    TensorMap map{exact(from.address), {}, {}, from.box, from.rank, from.element_bytes, from.swizzle_bytes};
    for (int axis = 0; axis < from.rank; ++axis) map.extents[axis] = exact(from.extents[axis]);
    for (int axis = 1; axis < from.rank; ++axis) map.strides[axis - 1] = exact(from.strides[axis - 1]);
    maps.push_back(map);
  }
  return maps;
}

}  // namespace tegula::ir
