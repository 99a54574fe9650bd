#include "gpu/plan/search.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "ir/search.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::gpu {
namespace {

/// The model is no finer than this, so a step must promise more.
constexpr double least_gain = 1.012;
/// The options are often tuned, and know what the model does not. So a plan must promise more to replace them.
constexpr double least_gain_over_plain = 1.04;
/// The model knows least about re-tilings. On the card, any margin from 1.1 to 1.3 gave the same regret.
constexpr double least_gain_by_retiling = 1.2;
/// Where no card has shown what merging gains or what a spill costs, the one must promise more and the other is
/// shunned.
constexpr double untimed_merging = 1.3;
constexpr double untimed_spilling = 1.5;
/// On each multiprocessor.
constexpr double few_programs = 2;
constexpr double many_programs = 32;
constexpr double loss_without_vectors = 1.2;
constexpr double worth_stacking = 1.3;
constexpr double bad_surprise = 1.12;
constexpr double worth_assembling = 1.06;
constexpr int most_assemblies = 3;

/// What speaks against a program that the model does not see.
double risk_of(const Program& program, const Plan& plain, const Target& target) {
  // On the card, the gains expected from other warps and from giving up rings are the least reliable.
  int doublings = log2_of(program.plan.warps()) - log2_of(plain.warps());
  double risk = std::pow(doublings > 0 ? 1.02 : 1.045, std::abs(doublings));
  if (program.plan.stages() == 1 && plain.stages() > 1) risk *= target.rates.are_measured ? 1.06 : 1.3;
  if (!program.plan.retiling.is_as_written()) risk *= least_gain_by_retiling;
  if (program.plan.retiling.merged() > 1 && !target.rates.are_measured) risk *= untimed_merging;
  // Blocks that take programs in turn wait for the slowest, and for any that finds the card busy.
  if (program.recipe.persistent && !program.recipe.draws_tickets) risk *= 1.15;
  // Pairs fetch less, which leaves more of a card's power for its clock.
  if (program.recipe.cluster > 1) risk *= 0.98;
  // Long code is slow to assemble, and overflows the cache for instructions.
  return risk * (1 + std::pow(static_cast<double>(program.function.op_count()) / 12000, 3));
}

}  // namespace

Search::Search(Retilings& retilings, const Target& target, const ir::Options& options, Build build)
    : retilings_(retilings),
      target_(target),
      options_(options),
      as_written_(*candidates_for({})),
      scale_(std::bit_cast<Scale>(options.scale)),
      build_(std::move(build)) {
  for (int stages = as_written_.plain().stages(); stages >= 1 && !plain_; --stages)
    plain_ = attempt(as_written_.plain().with(Plan::Stages, stages));
  std::string refusal = refusal_;
  if (!plain_) plain_ = fit_in_pieces();
  if (!plain_) fail(ErrorKind::OutOfResources, refusal);
}

const Search::Trial* Search::fit_in_pieces() {
  for (int pieces = 2; pieces <= Retiling::largest_factor; pieces *= 2)
    for (int rows = pieces; rows >= 1; rows /= 2) {
      Retiling retiling = Retiling().with(Retiling::Rows, rows).with(Retiling::Columns, pieces / rows);
      if (const Trial* trial = attempt_near(as_written_.plain().with(retiling), true)) return trial;
    }
  return nullptr;
}

const Candidates* Search::candidates_for(const Retiling& retiling) {
  const Retilings::Retiled* retiled = retilings_.find(retiling);
  return retiled ? &candidates_.try_emplace(retiling, retiled->function, target_, options_).first->second : nullptr;
}

void Search::rate(Trial& trial) {
  const Retiling& retiling = trial.program.plan.retiling;
  // The model takes every load to come from memory. What neighbours share mostly came from a cache anyway.
  bool keeps_floor = plain_ && retiling.merged() > 1 && !ir::has_loop(trial.program.function);
  auto estimate_for = [&](double programs) {
    Estimate found = estimate(trial.program, trial.demand, trial.assembled, target_, retiling.blocks_for(programs));
    if (keeps_floor) {
      found.floor = estimate(plain_->program, plain_->demand, {}, target_, programs).floor;
      found.cycles = std::max(found.cycles, found.floor);
    }
    return found;
  };
  trial.estimate = estimate_for(scale_.programs_per_multiprocessor());
  trial.cost = trial.estimate.cycles;
  if (!scale_.is_known()) {
    // Code for launches of any size is judged mostly by the one at which it compares worse with the plain plan.
    std::array times{estimate_for(few_programs).cycles, estimate_for(many_programs).cycles};
    if (!plain_) plain_times_ = times;
    auto [better, worse] = std::minmax({times[0] / plain_times_[0], times[1] / plain_times_[1]});
    trial.cost = 0.75 * worse + 0.25 * better;
  }
  trial.cost *= risk_of(trial.program, as_written_.plain(), target_);
  if (trial.assembled && trial.assembled->spilled != 0 && !target_.rates.spills_are_timed)
    trial.cost *= untimed_spilling;
  // The model does not see that single elements keep too few bytes under way.
  if (plain_ && plain_->program.rotates_rows && !trial.program.rotates_rows) trial.cost *= loss_without_vectors;
}

Search::Trial Search::try_out(const Plan& plan) const {
  Program program = build_(plan);
  program.needs_pieces = !(plain_ ? plain_->program.plan : plan).retiling.is_as_written();
  program.must_stay_resident = as_written_.must_stay_resident();
  Demand demand = measure_demand(program, target_, scale_.iterations());
  program.resident_blocks =
      blocks_to_plan_for(program, demand, target_, plan.retiling.blocks_for(scale_.programs_per_multiprocessor()));
  return {std::move(program), std::move(demand)};
}

bool Search::is_acceptable(const Trial& trial) const {
  // The assembler's time grows faster than the code.
  constexpr size_t ops_that_assemble_quickly = 6000;
  size_t most_ops = std::max(2 * plain_->program.function.op_count(), ops_that_assemble_quickly);
  // Code that is compiled ahead of time for the first generations also runs on their smaller cards.
  constexpr int shared_bytes_of_any_card = 99 << 10;
  bool must_stay_small = !scale_.is_known() && target_.has_async_copies && !target_.has_tensor_copies;
  int most_shared_bytes = std::max(plain_->program.function.shared_bytes, shared_bytes_of_any_card);
  return trial.program.function.op_count() <= most_ops &&
         (!must_stay_small || trial.program.function.shared_bytes <= most_shared_bytes) &&
         (!as_written_.must_stay_resident() || trial.estimate.resident_blocks >= plain_->estimate.resident_blocks);
}

const Search::Trial* Search::attempt(const Plan& plan) {
  auto [entry, is_new] = trials_.try_emplace(plan);
  try {
    if (is_new) rate(entry->second.emplace(try_out(plan)));
    if (is_new && plain_ && !is_acceptable(*entry->second)) entry->second.reset();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::OutOfResources) throw;
    refusal_ = error.what();
  }
  return entry->second ? &*entry->second : nullptr;
}

const Search::Trial* Search::attempt_near(Plan plan, bool may_drop_stages) {
  const Candidates* candidates = candidates_for(plan.retiling);
  if (!candidates) return nullptr;
  Plan wanted = candidates->fitted(plan);
  for (Plan::Knob pinned : Plan::knobs)
    if (is_pinned_[pinned] && wanted.settings[pinned] != plan.settings[pinned]) return nullptr;
  const Trial* trial = attempt(wanted);
  if (!may_drop_stages || is_pinned_[Plan::Stages]) return trial;
  for (std::vector<int> counts = settings(wanted, Plan::Stages); !trial && !counts.empty(); counts.pop_back())
    if (counts.back() < wanted.stages()) trial = attempt(wanted.with(Plan::Stages, counts.back()));
  return trial;
}

const Search::Trial* Search::attempt(const Plan& plan, Plan::Knob knob, int setting) {
  return attempt_near(plan.with(knob, setting), knob != Plan::Stages);
}

const Search::Trial* Search::improve(const Trial* best, Plan::Knob knob) {
  Plan from = best->program.plan;
  std::vector<int> settings = this->settings(from, knob);
  ptrdiff_t start = std::ranges::find(settings, from.settings[knob]) - settings.begin();
  const Trial* found = best;
  for (int step : {1, -1}) {
    double previous = best->cost;
    // Registers and shared memory cost resident blocks in steps, so what does not help yet may help further on.
    int patience = knob == Plan::Prefetching || best->estimate.spilled != 0 ? 3 : knob == Plan::Batch ? 2 : 1;
    for (ptrdiff_t at = start + step; at >= 0 && at < std::ssize(settings) && patience > 0; at += step) {
      const Trial* trial = attempt(from, knob, settings[at]);
      if (trial && trial->cost * least_gain < found->cost) found = trial;
      if (!trial || trial->cost * least_gain >= previous) --patience;
      if (trial) previous = std::min(previous, trial->cost);
    }
  }
  return found;
}

bool Search::may_gain(const Trial& trial, Retiling::Way way) const {
  int factor = trial.program.plan.retiling.factors[way];
  if (is_factor_pinned_[way] || factor == Retiling::largest_factor) return false;
  // Programs that share operands fetch them once, so merging lowers their floor too.
  bool is_slow = trial.estimate.cycles > least_gain_by_retiling * trial.estimate.floor;
  if (Retiling::merges(way))
    return factor < scale_.most_merged[way] && (is_slow || ir::has_loop(trial.program.function));
  bool leaves_room = trial.program.plan.retiling.blocks_for(scale_.programs_per_multiprocessor()) <= 1;
  return trial.estimate.spilled != 0 || (leaves_room && trial.estimate.cycles > 1.5 * trial.estimate.floor);
}

const Search::Trial* Search::retile_once(const Trial& from) {
  const Plan& plan = from.program.plan;
  const Trial* found = nullptr;
  for (Retiling::Way way : Retiling::ways) {
    if (!may_gain(from, way)) continue;
    Plan retiled = plan.with(plan.retiling.with(way, 2 * plan.retiling.factors[way]));
    int in_proportion = Retiling::merges(way) ? 2 * plan.warps() : plan.warps() / 2;
    for (int warps : {plan.warps(), is_pinned_[Plan::Warps] ? plan.warps() : in_proportion})
      if (const Trial* trial = attempt(retiled, Plan::Warps, warps); trial && (!found || trial->cost < found->cost))
        found = trial;
  }
  return found;
}

const Search::Trial* Search::retile(const Trial* best) {
  for (const Trial* before = nullptr; std::exchange(before, best) != best;) {
    const Trial* found = retile_once(*best);
    if (!found) break;
    for (const Trial* next = retile_once(*found); next && next->cost * least_gain < found->cost;
         next = retile_once(*found))
      found = next;
    // Other tiles want another schedule, which is worth a search unless they are far behind.
    if (found->cost < least_gain_by_retiling * best->cost) found = descend(found);
    // Spills are what the model knows least about.
    if (found->cost * least_gain < best->cost && found->estimate.spilled <= best->estimate.spilled) best = found;
  }
  return best;
}

const Search::Trial* Search::grant(const Wishes& wishes) {
  const Trial* best = &plain();
  Plan plain_plan = best->program.plan;
  std::minstd_rand random(static_cast<unsigned>(wishes.seed) * 2654435761U);
  for (Retiling::Way way : Retiling::ways) {
    constexpr int likely_factors[] = {1, 1, 1, 1, 1, 2, 4, 8};
    int wish = wishes.factors[way];
    if (wish == Wishes::open && wishes.seed != Wishes::open)
      wish = likely_factors[random() / 64 % std::size(likely_factors)];
    is_factor_pinned_[way] = wish != Wishes::open;
    Plan plan = best->program.plan;
    for (int factor = Retiling::largest_factor; factor > plan.retiling.factors[way]; factor /= 2) {
      const Trial* trial = factor <= wish ? attempt_near(plan.with(plan.retiling.with(way, factor)), true) : nullptr;
      if (!trial) continue;
      best = trial;
      break;
    }
  }
  for (Plan::Knob knob : Plan::knobs) {
    std::vector<int> settings = this->settings(best->program.plan, knob);
    int wish = wishes.settings[knob] == Wishes::plain ? plain_plan.settings[knob] : wishes.settings[knob];
    if (wish == Wishes::open && wishes.seed != Wishes::open) wish = settings[random() / 64 % settings.size()];
    if (wish == Wishes::open) continue;
    std::ranges::stable_sort(settings, {}, [&](int setting) { return std::abs(setting - wish); });
    for (int setting : settings) {
      const Trial* trial = attempt(best->program.plan, knob, setting);
      if (!trial) continue;
      best = trial;
      break;
    }
    is_pinned_[knob] = true;
  }
  return best;
}

const Search::Trial& Search::choose(const Wishes& wishes, const Assemble& assemble) {
  const Trial* best = grant(wishes);
  if (const Trial* found = descend(best); found->cost * least_gain_over_plain < best->cost) best = found;
  best = retile(best);
  // Assembling is what a compilation spends its time on, so only a bad surprise is worth another try.
  for (int tries = 1; assemble && !best->assembled; ++tries) {
    Trial& tried = *trials_.at(best->program.plan);
    double expected = tried.cost;
    tried.assembled = assemble(tried.program);
    rate(tried);
    if (!tried.assembled || (tries == 1 && tried.cost < bad_surprise * expected)) break;
    if (tried.estimate.spilled != 0) {
      expect_to_spill_like(tried);
      retile_once(tried);
    }
    best = cheapest_like(best, /*is_assembled=*/tries >= most_assemblies);
  }
  return *best;
}

void Search::expect_to_spill_like(const Trial& spilling) {
  for (auto& [plan, trial] : trials_)
    if (trial && !trial->assembled && &*trial != plain_ && plan.warps() == spilling.program.plan.warps() &&
        plan.has_producer() == spilling.program.plan.has_producer() &&
        trial->demand.compute.registers >= spilling.demand.compute.registers)
      trial->cost = std::max(trial->cost, spilling.cost);
}

const Search::Trial* Search::cheapest_like(const Trial* best, bool is_assembled) const {
  const Trial* found = best;
  for (const auto& [plan, trial] : trials_) {
    auto agrees = [&](Plan::Knob knob) {
      return !is_pinned_[knob] || plan.settings[knob] == best->program.plan.settings[knob];
    };
    auto has_factor = [&](Retiling::Way way) {
      return !is_factor_pinned_[way] || plan.retiling.factors[way] == best->program.plan.retiling.factors[way];
    };
    if (!trial || !std::ranges::all_of(Plan::knobs, agrees) || !std::ranges::all_of(Retiling::ways, has_factor))
      continue;
    // The plain plan always gets its turn.
    bool may_win =
        trial->assembled || ((!is_assembled || &*trial == plain_) && trial->cost * worth_assembling < best->cost);
    if (may_win && trial->cost < found->cost) found = &*trial;
  }
  return found;
}

const Search::Trial* Search::improve_all(const Trial* best, std::span<const Plan::Knob> knobs) {
  for (const Trial* before = nullptr; std::exchange(before, best) != best;)
    for (Plan::Knob knob : knobs)
      if (!is_pinned_[knob] && best->estimate.cycles > best->estimate.floor * least_gain) best = improve(best, knob);
  return best;
}

const Search::Trial* Search::descend(const Trial* best) {
  best = improve_all(best, Plan::knobs);
  // A batch in registers needs no ring, and a stack needs a deep one, so no single step leads from one to the other.
  constexpr int first_depth = 4;
  const Plan& plan = best->program.plan;
  auto in_rings = static_cast<int>(Prefetch::Shared);
  if (plan.batch() == 1 || is_pinned_[Plan::Prefetching] || plan.prefetch() == Prefetch::Shared ||
      settings(plan, Plan::Prefetching).back() != in_rings ||
      best->estimate.cycles < worth_stacking * best->estimate.floor)
    return best;
  Plan stacked = plan.with(Plan::Prefetching, in_rings);
  const Trial* found = attempt_near(is_pinned_[Plan::Stages] ? stacked : stacked.with(Plan::Stages, first_depth), true);
  if (!found) return best;
  found = improve_all(found, std::array{Plan::Stages, Plan::Batch, Plan::Warps});
  return found->cost * least_gain_over_plain < best->cost ? found : best;
}

void Search::look_around(const Plan& plan) {
  for (const Plan& centre : {plan, plain().program.plan}) {
    for (Plan::Knob knob : Plan::knobs)
      for (int setting : settings(centre, knob)) attempt(centre, knob, setting);
    retile_once(*attempt(centre));
  }
}

std::vector<const Search::Trial*> Search::ranked() const {
  std::vector<const Trial*> all;
  for (const auto& [plan, trial] : trials_)
    if (trial) all.push_back(&*trial);
  std::ranges::stable_sort(all, {}, &Trial::cost);
  all.erase(std::ranges::unique(all, {}, &Trial::cost).begin(), all.end());
  return all;
}

}  // namespace tegula::gpu
