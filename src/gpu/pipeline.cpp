#include "gpu/pipeline.h"

#include <algorithm>

#include "gpu/allocate_shared.h"
#include "gpu/assign_layouts.h"
#include "gpu/assume_signs.h"
#include "gpu/choose_boxes.h"
#include "gpu/expand.h"
#include "gpu/insert_barriers.h"
#include "gpu/lower/lower.h"
#include "gpu/make_persistent.h"
#include "gpu/overlap_dots.h"
#include "gpu/pad.h"
#include "gpu/place_dots.h"
#include "gpu/release_slots.h"
#include "gpu/shrink_loads.h"
#include "gpu/split_roles.h"
#include "gpu/stage_loads.h"
#include "gpu/turn_dots.h"
#include "passes/hoist_invariants.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::gpu {
namespace {

using ir::Function;

/// The choices that cost shared memory, which are given up one by one until the kernel fits.
struct Ambition {
  int most_stages = 0;
  bool loads_boxes = false;
  bool stores_boxes = false;
  bool is_persistent = false;
};

struct Schedule {
  Function function;
  Assumptions assumptions;
};

class Pipeline {
 public:
  Pipeline(const Target& target, const ir::Options& options, const ir::PassObserver& observe)
      : target_(target), options_(options), observe_(observe), team_{target.lanes, options.num_warps} {}

  Program run(const Function& optimized) {
    Schedule prepared{optimized, Assumptions(options_.guards && !options_.plain_abi)};
    Function& f = prepared.function;
    f = seen("expand", expand_for_gpu(f));
    f = seen("pad", pad_to_powers_of_two(f));
    f = seen("assume-signs", assume_signs(f, prepared.assumptions));
    f = seen("shrink-loads", shrink_loads(f));
    f = seen("legalize-dots", legalize_dots(f, target_, team_));
    f = seen("turn-dots", turn_dots(f, target_, team_));
    f.level = ir::Level::Scheduled;

    Schedule chosen = schedule_to_fit(prepared);
    Function scheduled = seen("insert-barriers", insert_barriers(chosen.function, team_, chosen.assumptions));
    Program program{.recipe = chosen.assumptions.recipe, .max_registers = registers_at_entry(scheduled)};
    program.function = seen("lower", lower_to_threads(scheduled, target_, team_, program.recipe.tensor_maps.size()));
    program.function = seen("hoist", passes::hoist_invariants(program.function));
    return program;
  }

 private:
  Function seen(std::string_view pass, Function result) const {
    if (observe_) observe_(pass, result);
    return result;
  }

  Schedule schedule(Schedule prepared, Ambition ambition) const {
    Function& f = prepared.function;
    Assumptions& assumptions = prepared.assumptions;
    // Boxes come first: their guards speak of program ids, which a persistent kernel no longer has.
    if (ambition.loads_boxes) f = seen("choose-boxes", choose_boxes(f, ambition.stores_boxes, assumptions));
    if (ambition.is_persistent) f = seen("make-persistent", make_persistent(f, assumptions.recipe));
    f = seen("stage-loads", stage_loads(f, options_.num_stages, ambition.most_stages, assumptions));
    f = seen("split-roles",
             split_roles(f, target_, team_, {options_.num_stages, ambition.most_stages, options_.max_registers == 0}));
    f = seen("place-dots", place_dots(f, target_, team_));
    f = seen("assign-layouts", assign_layouts(f, team_));
    f = seen("release-slots", release_slots(f));
    f = seen("overlap-dots", overlap_dots(f, team_));
    f = seen("allocate-shared", allocate_shared(std::move(f), team_));
    return prepared;
  }

  bool fits(const Schedule& schedule) const { return schedule.function.shared_bytes <= target_.shared_bytes_per_block; }

  Schedule schedule_to_fit(const Schedule& prepared) const {
    int asked = std::max(options_.num_stages, 2);
    prepared.function.walk([&](const ir::Op& op) { asked = std::max(asked, op.get<int>(ir::Attr::Stages)); });
    // Beyond two warp groups, a producer would take registers that the others cannot spare.
    bool may_copy_boxes = target_.has_tensor_copies && prepared.assumptions.allowed() && team_.warps <= 2 * group_warps;
    int needed = 0;
    for (int stages = asked; stages >= 1; --stages) {
      Ambition ambition{.most_stages = stages, .loads_boxes = may_copy_boxes && stages > 1, .stores_boxes = true};
      Schedule candidate = schedule(prepared, ambition);
      if (!fits(candidate) && !candidate.assumptions.recipe.tensor_maps.empty()) {
        ambition.stores_boxes = false;
        candidate = schedule(prepared, ambition);
      }
      needed = candidate.function.shared_bytes;
      if (!fits(candidate)) continue;
      if (gains_from_persistence(candidate) && may_be_persistent(prepared.function)) {
        ambition.is_persistent = true;
        if (Schedule persistent = schedule(prepared, ambition); fits(persistent)) return persistent;
      }
      return candidate;
    }
    fail(ErrorKind::OutOfResources, prepared.function.name, " needs ", needed,
         " bytes of shared memory, but the device has ", target_.shared_bytes_per_block, "; use smaller tiles");
  }

  /// With a second block on the multiprocessor, one's epilogue already overlaps the other's loop.
  bool gains_from_persistence(const Schedule& schedule) const {
    bool is_alone = team_.warps > group_warps || 2 * schedule.function.shared_bytes > target_.shared_bytes_per_block;
    return !schedule.assumptions.recipe.tensor_maps.empty() && is_alone;
  }

  int registers_at_entry(const Function& scheduled) const {
    int registers = options_.max_registers;
    scheduled.walk([&](const ir::Op& op) {
      SmallVector<int32_t> shares = op.attributes.list(ir::Attr::Registers);
      if (op.code != ir::Opcode::Roles || shares.empty()) return;
      int producers = op.get<int>(ir::Attr::Warps);
      registers = static_cast<int>(
          round_up(ceil_div(shares[0] * team_.warps + shares[1] * producers, team_.warps + producers), 8));
    });
    return registers;
  }

  const Target& target_;
  const ir::Options& options_;
  const ir::PassObserver& observe_;
  Team team_;
};

}  // namespace

Program compile(const Function& optimized, const Target& target, const ir::Options& options,
                const ir::PassObserver& observe) {
  if (!is_power_of_two(options.num_warps))
    fail(ErrorKind::Argument, "num_warps must be a power of two, not ", options.num_warps);
  if (options.num_warps > target.max_threads / target.lanes)
    fail(ErrorKind::OutOfResources, "num_warps is ", options.num_warps, ", but a block has at most ",
         target.max_threads / target.lanes);
  return Pipeline(target, options, observe).run(optimized);
}

}  // namespace tegula::gpu
