// What a gauge measures. The runtime library does without this half.

#include "gpu/plan/scale.h"

#include "gpu/guards/launch_terms.h"
#include "gpu/retile/folding.h"
#include "ir/search.h"
#include "passes/passes.h"

namespace tegula::gpu {
namespace {

using namespace ir;

/// Of the innermost loops whose length is not constant, the one with the most work in an iteration.
const Op* find_main_loop(const Function& function) {
  const Op* heaviest = nullptr;
  int64_t most = -1;
  function.walk([&](const Op& loop) {
    if (loop.code != Opcode::For || has_loop(function, loop.regions[0]) || constant_bits(function, loop.operands[0]))
      return;
    int64_t work = 0;
    function.walk(loop.regions[0], [&](const Op& op) {
      if (op.code == Opcode::Load || op.code == Opcode::Dot) work += function.type(op.result()).elements();
    });
    if (work > most) std::tie(heaviest, most) = std::pair(&loop, work);
  });
  return heaviest;
}

}  // namespace

Gauge::Gauge(const Function& kernel) {
  kernel.walk([&](const Op& op) {
    if (op.code == Opcode::ProgramId) is_mergeable_[op.get(Attr::Axis)] = true;
  });
  if (!has_loop(kernel) && !has_op(kernel, Opcode::Dot)) return;
  Function optimized = passes::optimize(kernel, {});
  optimized.walk([&](const Op& op) {
    varying_loops_ += op.code == Opcode::While || (op.code == Opcode::For && !constant_bits(optimized, op.operands[0]));
  });
  Assumptions ignored(true);
  if (const Op* loop = find_main_loop(optimized)) {
    analysis::Facts facts(optimized);
    analysis::IndexForms forms(optimized, facts);
    LaunchTerms drafts(forms);
    // A term cannot tell which side a choice takes, and a range is seldom empty.
    const Op* unless_empty = optimized.definition(loop->operands[0], Opcode::Select);
    bool is_range = unless_empty && constant_bits(optimized, unless_empty->operands[2]) == 0;
    if (LaunchTerms::Term count = drafts.of(is_range ? unless_empty->operands[1] : loop->operands[0]))
      count_ = Claim(drafts, forms).place(count, ignored);
  }
  if (std::optional<Folding> folding = Folding::find(optimized))
    rectangle_ = folding->place_terms({.kind = Term::Kind::GridExtent}, ignored);
  if (rectangle_) is_mergeable_[rectangle_->way_of_columns] = true;
  terms_ = ignored.recipe.terms;
}

}  // namespace tegula::gpu
