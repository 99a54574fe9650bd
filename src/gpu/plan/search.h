#pragma once

#include <functional>
#include <map>
#include <optional>

#include "gpu/plan/candidates.h"
#include "gpu/plan/cost.h"
#include "gpu/plan/scale.h"
#include "gpu/retile/retilings.h"

namespace tegula::gpu {

/// Finds a good plan by building a few candidates and asking the cost model about each.
class Search {
 public:
  /// Throws an `Error` of the kind `OutOfResources` if the plan does not fit the target.
  using Build = std::function<Program(const Plan&)>;

  struct Trial {
    Program program;
    Demand demand;
    std::optional<Assembled> assembled;
    Estimate estimate;
    double cost = 0;
  };

  /// Throws as well if the plain plan does not fit even with one stage, and in pieces.
  Search(Retilings& retilings, const Target& target, const ir::Options& options, Build build);

  /// Starts from the plain plan, and turns one knob at a time for as long as that gains; then the same
  /// with re-tilings. What is wished for is set as near to the wish as fits. If the assembler makes much worse of the
  /// winner than expected, others get a turn.
  const Trial& choose(const Wishes& wishes, const Assemble& assemble);
  /// Also builds every plan that differs in one knob or one factor from this one or from the plain one.
  void look_around(const Plan& plan);
  /// All that were built and differ in their code, the cheapest first.
  std::vector<const Trial*> ranked() const;
  /// The plain plan, with fewer stages or in pieces if it must.
  const Trial& plain() const { return *plain_; }

 private:
  /// Null if it does not fit.
  const Trial* attempt(const Plan& plan);
  /// As near to a plan as its re-tiling allows, and with fewer stages only if that makes it fit.
  const Trial* attempt_near(Plan plan, bool may_drop_stages);
  const Trial* attempt(const Plan& plan, Plan::Knob knob, int setting);
  /// Null if the kernel cannot have that re-tiling.
  const Candidates* candidates_for(const Retiling& retiling);
  std::vector<int> settings(const Plan& plan, Plan::Knob knob) {
    return candidates_for(plan.retiling)->settings(plan, knob);
  }

  const Trial* fit_in_pieces();
  const Trial* grant(const Wishes& wishes);
  const Trial* improve(const Trial* best, Plan::Knob knob);
  const Trial* improve_all(const Trial* best, std::span<const Plan::Knob> knobs);
  const Trial* descend(const Trial* best);
  bool may_gain(const Trial& trial, Retiling::Way way) const;
  /// The best of those that have one factor doubled; null if there is none.
  const Trial* retile_once(const Trial& from);
  const Trial* retile(const Trial* best);
  /// Among those built so far that have the same pinned settings.
  const Trial* cheapest_like(const Trial* best, bool is_assembled) const;
  /// The assembler's spills tell of the plans that have the same threads, and need no fewer registers.
  void expect_to_spill_like(const Trial& spilling);
  Trial try_out(const Plan& plan) const;
  void rate(Trial& trial);
  bool is_acceptable(const Trial& trial) const;

  Retilings& retilings_;
  const Target& target_;
  const ir::Options& options_;
  std::map<Retiling, Candidates> candidates_;
  const Candidates& as_written_;
  Scale scale_;
  Build build_;
  std::map<Plan, std::optional<Trial>> trials_;
  const Trial* plain_ = nullptr;
  std::array<double, 2> plain_times_{};  ///< With few programs and with many.
  std::array<bool, Plan::knobs.size()> is_pinned_{};
  std::array<bool, Retiling::ways.size()> is_factor_pinned_{};
  std::string refusal_;
};

}  // namespace tegula::gpu
