#pragma once

#include <cstdint>

#include "analysis/dependences.h"
#include "ir/launch_recipe.h"

namespace tegula::gpu {

/// What one compilation takes for granted about its launches, and the recipe with which the launcher checks it.
/// A guard that fails costs a second compilation without any, so assume only what ordinary launches meet.
/// Guards on integers are made with gpu/guards/launch_terms.h.
class Assumptions {
 public:
  explicit Assumptions(bool allowed) : allowed_(allowed) {}

  bool allowed() const { return allowed_; }

  /// Guards that two pointers never meet. False, with nothing recorded, if guards are not allowed, either pointer's
  /// origin is unknown, or they share a parameter.
  bool assume_disjoint(const analysis::Roots& first, const analysis::Roots& second);

  /// The place in the recipe of this term or an equal one.
  uint16_t add_term(const ir::Term& term);
  /// Tightens the guard that the term already has, if any.
  void add_guard(ir::RangeGuard guard);

  ir::LaunchRecipe recipe;

 private:
  bool allowed_;
};

}  // namespace tegula::gpu
