#include "gpu/plan/candidates.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>

#include "analysis/dependences.h"
#include "analysis/effects.h"
#include "gpu/dots/instructions.h"
#include "gpu/dots/roundings.h"
#include "gpu/dots/uses.h"
#include "gpu/memory/shared_layout.h"
#include "gpu/retile/retilings.h"
#include "gpu/schedule/passes.h"
#include "ir/search.h"
#include "support/bits.h"

namespace tegula::gpu {
namespace {

using namespace ir;

constexpr int stage_counts[] = {1, 2, 3, 4, 5, 6, 8};
constexpr int batch_sizes[] = {1, 2, 4, 8, 16, 32};
/// A slot of this size keeps all of a block's threads copying.
constexpr int64_t most_stacked_bytes = 16 << 10;

bool may_wait_for_others(const Function& function) {
  auto may_repeat_fence = [&](const Op& op) { return analysis::is_fence(op) && outermost_loop(function, op); };
  return analysis::may_wait_for_all(function) ||
         (analysis::communicates(function) && any_op(function, may_repeat_fence));
}

/// Any dot may reach tensor memory once it is legalised, if the team is large enough for that.
bool sums_alike(const Function& function, const Target& target, Team first, Team second) {
  return !any_op(function, [&](const Op& op) {
    if (op.code != Opcode::Dot) return false;
    if (target.tensor_columns != 0) return (first.warps < first.group) != (second.warps < second.group);
    return rounding_of(choose_instruction(function, op, target, first), target) !=
           rounding_of(choose_instruction(function, op, target, second), target);
  });
}

/// Ascending, and with the number that was asked for.
std::vector<int> find_warp_counts(const Function& function, const Target& target, int asked) {
  int64_t largest = next_power_of_two(largest_tile(function));
  // A further warp is of use only if each lane gets so many elements. Far from the options it must be many more, since
  // every plan pays a little for an order of sums that suits the most warps.
  int64_t share = has_op(function, Opcode::Dot) ? 16 : 4;
  std::vector<int> counts;
  for (int64_t warps = 1; warps * target.lanes <= target.max_threads; warps *= 2) {
    int64_t least = warps <= 4 * int64_t{asked} ? share : 8 * share;
    bool has_work = warps <= asked || warps * target.lanes * least <= largest;
    bool has_room = warps >= asked || largest <= warps * target.lanes * target.registers_per_thread / 2;
    if (has_work && has_room &&
        sums_alike(function, target, target.team_of(asked), target.team_of(static_cast<int>(warps))))
      counts.push_back(static_cast<int>(warps));
  }
  return counts;
}

std::vector<int> up_to(std::span<const int> numbers, int64_t least, int64_t most) {
  std::vector<int> chosen;
  for (int number : numbers)
    if (number >= least && (chosen.empty() || chosen.back() < most)) chosen.push_back(number);
  return chosen;
}

}  // namespace

Candidates::Candidates(const Function& function, const Target& target, const Options& options)
    : function_(function), target_(target), warps_{options.num_warps} {
  std::vector<bool> feeds_dot = find_dot_feeders(function);
  int stages = 1;
  std::map<BlockId, int64_t> bytes_of_iteration;
  function.walk([&](const Op& load) {
    OpId owner = function.block(load.block).owner;
    if (load.code != Opcode::Load || !outermost_loop(function, load)) return;
    const Op& loop = function.op(owner);
    bool is_counted = loop.code == Opcode::For;
    int64_t count = (is_counted ? constant_integer(function, loop.operands[0]) : std::nullopt).value_or(INT32_MAX);
    loads_in_loop_ = true;
    most_stages_ = std::max(most_stages_, count + 1);
    if (!has_op(function, Opcode::Dot, load.block)) {
      most_batch_ = std::max(most_batch_, count);
      bytes_of_iteration[load.block] += tile_bytes(function.type(load.result()));
      most_stack_ = std::min(most_stack_, most_stacked_bytes / bytes_of_iteration[load.block]);
    }
    if (!feeds_dot[load.result().index]) return;
    loads_operands_in_loop_ = true;
    stages = std::max(stages, is_counted && loop.get(Attr::Stages) ? loop.get<int>(Attr::Stages) : options.num_stages);
  });
  plain_ = plain_.with(Plan::Warps, options.num_warps)
               .with(Plan::Stages, target.fills_rings() ? stages : std::min(stages, 2));

  // Programs that wait for each other must all stay resident, and a limit on registers was set for a size of block.
  must_stay_resident_ = may_wait_for_others(function);
  is_fixed_ = options.max_registers != 0 || must_stay_resident_;
  if (!is_fixed_ && target.rates.are_measured && !any_op(function, analysis::observes_threads))
    warps_ = find_warp_counts(function, target, options.num_warps);
  for (int warps : warps_)
    if (loads_operands_in_loop_ && why_no_producer(function, target, target.team_of(warps)).empty())
      warps_with_producer_.push_back(warps);
  may_be_persistent_ = options.guards && !options.plain_abi && may_be_persistent(function);
}

bool Candidates::has_async_dots(const Plan& plan) const {
  return any_op(function_, [&](const Op& op) {
    return op.code == Opcode::Dot && outermost_loop(function_, op) &&
           is_async(choose_instruction(function_, op, target_, target_.team_of(plan.warps())));
  });
}

std::vector<int> Candidates::settings(const Plan& plan, Plan::Knob knob) const {
  auto flag = [](bool is_possible) { return is_possible ? std::vector{0, 1} : std::vector{0}; };
  bool has_rings = loads_operands_in_loop_ || plan.prefetch() == Prefetch::Shared;
  switch (knob) {
    case Plan::Producer: return flag(!warps_with_producer_.empty());
    case Plan::Warps: return plan.has_producer() ? warps_with_producer_ : warps_;
    case Plan::Persistent: return flag(plan.has_producer() && may_be_persistent_);
    case Plan::Overlapping: return has_async_dots(plan) ? std::vector{0, 1, 2, 3} : std::vector{plain_.overlap()};
    case Plan::Batch: {
      // A stack is never longer than its loop.
      auto stack = static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(most_batch_, most_stack_)));
      return up_to(batch_sizes, 1, is_fixed_ ? 1 : plan.prefetch() == Prefetch::Shared ? stack : most_batch_);
    }
    case Plan::Prefetching: {
      // A producer could not read the indices that the others stage for themselves.
      bool may_share = target_.has_async_copies && !is_fixed_ && loads_in_loop_ && !plan.has_producer();
      return up_to(std::array{0, 1, 2, 3}, 0, may_share ? 3 : loads_in_loop_ && !must_stay_resident_ ? 2 : 0);
    }
    case Plan::Stages: break;
  }
  int least = plan.has_producer() || plan.prefetch() == Prefetch::Shared ? 2 : 1;
  int64_t most = is_fixed_ || !target_.fills_rings() ? plain_.stages() : plan.is_persistent() ? 8 : most_stages_;
  std::vector<int> counts = up_to(stage_counts, least, has_rings ? most : 1);
  if (has_rings && plain_.stages() >= least && std::ranges::count(counts, plain_.stages()) == 0)
    counts.insert(std::ranges::upper_bound(counts, plain_.stages()), plain_.stages());
  return counts;
}

Plan Candidates::fitted(Plan plan) const {
  for (Plan::Knob other : Plan::knobs)
    plan.settings[other] = std::ranges::min(
        settings(plan, other), {}, [&](int possible) -> int { return std::abs(possible - plan.settings[other]); });
  return plan;
}

}  // namespace tegula::gpu
