#include "gpu/pipeline.h"

#include <algorithm>

#include "gpu/dots/passes.h"
#include "gpu/dots/square_dots.h"
#include "gpu/passes_in_order.h"
#include "gpu/plan/search.h"
#include "ir/search.h"
#include "support/bits.h"
#include "support/error.h"
#include "support/system.h"

namespace tegula::gpu {
namespace {

using ir::Function;

void check_warps(const Target& target, const ir::Options& options) {
  if (!is_power_of_two(options.num_warps))
    fail(ErrorKind::Argument, "num_warps must be a power of two, not ", options.num_warps);
  if (options.num_warps > target.max_threads / target.lanes)
    fail(ErrorKind::OutOfResources, "num_warps is ", options.num_warps, ", but a block has at most ",
         target.max_threads / target.lanes);
}

/// An order that suits some number of warps costs fewer warps a few shuffles, but more warps a pass through shared
/// memory. So it is chosen for the most that are likely: beside dots, as many as have rows of their own.
int warps_for_orders(const Function& function, const Target& target, const ir::Options& options) {
  constexpr int rows_of_a_warp = 16;
  int warps = Candidates(function, target, options).most_warps();
  function.walk([&](const ir::Op& op) {
    if (op.code != ir::Opcode::Dot) return;
    const ir::Type& sums = function.type(op.result());
    warps = std::min(warps, static_cast<int>(next_power_of_two(sums.elements() / sums.shape.back())) / rows_of_a_warp);
  });
  return std::max(warps, options.num_warps);
}

/// One kernel's search for a plan.
struct Planning {
  Planning(const Function& optimized, const Target& target, const ir::Options& options, const Assemble& assemble)
      : retilings(optimized, options),
        passes(retilings, target, options),
        search(retilings, target, options, [this](const Plan& plan) { return passes.build(plan); }),
        chosen(search.choose(Wishes(environment("TEGULA_PLAN")), assemble)) {}

  Retilings retilings;
  PassesInOrder passes;
  Search search;
  const Search::Trial& chosen;
};

}  // namespace

CommonChoices choose_for_all_variants(const Function& optimized, const Target& target, const ir::Options& options) {
  check_warps(target, options);
  CommonChoices choices{options};
  bool needs_orders =
      any_op(optimized, [](const ir::Op& op) { return op.code == ir::Opcode::Reduce && op.get(ir::Attr::Id); });
  bool needs_rows = std::ranges::any_of(target.matrix_instructions, &MatrixInstruction::is_square) &&
                    has_op(optimized, ir::Opcode::Dot);
  if (!needs_orders && !needs_rows) return choices;

  // The variant that most launches take is the model, in its plain schedule.
  ir::Options usual = options;
  usual.guards = true;
  usual.plain_abi = false;
  Retilings retilings(optimized, usual);
  PassesInOrder passes(retilings, target, usual);
  // Warps that are too many to rotate an unaligned row would lose its vectors, so no plan is likely to have them.
  bool rotates_rows = needs_orders && passes.prepare({}, target.team_of(usual.num_warps), false).rotates_rows;
  Team team = target.team_of(warps_for_orders(optimized, target, usual));
  PassesInOrder::Schedule prepared = passes.prepare({}, team, false);
  while (rotates_rows && !prepared.rotates_rows) {
    team = target.team_of(team.warps / 2);
    prepared = passes.prepare({}, team, false);
  }
  int& rows = choices.options.matrix_instr_nonkdim;
  if (needs_rows) rows = choose_instruction_rows(prepared.function, target, team, rows);
  if (!needs_orders) return choices;
  choices.orders = choose_orders(place_dots(prepared.function, target, team, {rows}), target, team, rotates_rows);
  return choices;
}

Program compile(const Function& optimized, const Target& target, const ir::Options& options,
                const ir::PassObserver& observe, const Assemble& assemble) {
  Planning planning(optimized, target, options, assemble);
  Program chosen = planning.chosen.program;
  if (observe) PassesInOrder(planning.retilings, target, options, observe).build(chosen.plan);
  return chosen;
}

std::vector<RatedPlan> rate_plans(const Function& optimized, const Target& target, const ir::Options& options,
                                  const Assemble& assemble) {
  Planning planning(optimized, target, options, assemble);
  planning.search.look_around(planning.chosen.program.plan);
  std::vector<const Search::Trial*> trials = planning.search.ranked();
  // Plans that cost the very same have the same code.
  std::erase_if(trials, [&](const Search::Trial* trial) { return trial->cost == planning.chosen.cost; });
  trials.insert(trials.begin(), &planning.chosen);
  std::vector<RatedPlan> plans;
  for (const Search::Trial* trial : trials)
    plans.push_back({trial->program.plan, trial->estimate, trial->cost == planning.search.plain().cost});
  return plans;
}

}  // namespace tegula::gpu
