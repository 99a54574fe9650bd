#include "gpu/layout/axis_steps.h"

#include <algorithm>
#include <bit>

#include "support/bits.h"
#include "support/error.h"

namespace tegula::gpu {
namespace {

using namespace ir;
using Place = AxisStep::Place;

/// The bits at which a scan's later tiers start. Most layouts pass there from a vector to lanes, and from these on.
constexpr size_t tier_starts[] = {2, 7};
/// Trading between warps costs a second barrier, so a thread rather reads so many values.
constexpr int most_values_read = 16;

/// Where a bit of the axis lies.
struct Home {
  Place place;
  int bit;

  friend auto operator<=>(Home, Home) = default;
};

/// In the order of folding.
std::vector<Home> homes_of(const Function& function, const Op& op, Team team) {
  const Type& type = function.type(op.operands[0]);
  const Layout& layout = function.layout_of(type);
  int axis = op.get<int>(Attr::Axis);
  SmallVector<int32_t> order = op.attributes.list(Attr::Order);
  int count = log2_of(type.shape[axis]);
  TEGULA_ASSERT(order.empty() || std::ssize(order) == count);
  std::vector<Home> homes;
  for (int i = 0; i < count; ++i) {
    uint32_t basis = axis_stride(type.shape, axis) << (order.empty() ? i : order[i]);
    int bit = find_basis(thread_bases(layout), basis);
    if (bit < 0) homes.push_back({Place::Registers, find_basis(layout.registers, basis)});
    if (bit >= 0 && op.get<Part>(Attr::Part) != Part::WithinThreads)
      homes.push_back({1 << bit < team.lanes ? Place::Lanes : Place::Warps, bit});
  }
  if (op.code == Opcode::Reduce && order.empty()) std::ranges::sort(homes);
  return homes;
}

/// Moves the register bits that are folded last into the thread bits that a step frees.
void trade(AxisStep& step, std::span<Home> later) {
  auto pending = std::ranges::count(later, Place::Registers, &Home::place);
  if (step.place == Place::Warps && 1 << (pending + step.bits.size()) <= most_values_read) return;
  for (auto home = later.rbegin(); home != later.rend() && step.traded.size() < step.bits.size(); ++home) {
    if (home->place != Place::Registers) continue;
    step.traded.push_back(home->bit);
    *home = {step.place, step.bits[step.traded.size() - 1]};
  }
}

}  // namespace

std::vector<AxisStep> axis_steps(const Function& function, const Op& op, Team team) {
  const Layout& layout = function.layout_of(function.type(op.operands[0]));
  std::vector<Home> homes = homes_of(function, op, team);
  auto starts_tier = [&](size_t at) { return op.code == Opcode::Scan && std::ranges::count(tier_starts, at) != 0; };
  std::vector<AxisStep> steps;
  uint32_t folded = 0;
  uint32_t copies = copy_bits(layout);
  for (size_t at = 0; at < homes.size();) {
    AxisStep step{
        .place = homes[at].place, .folded_registers = folded, .copies = copies, .starts_tier = starts_tier(at)};
    do {
      step.bits.push_back(homes[at++].bit);
    } while (at < homes.size() && homes[at].place == step.place && !starts_tier(at));
    if (op.code == Opcode::Reduce && step.place != Place::Registers) trade(step, std::span(homes).subspan(at));
    if (step.place == Place::Warps)
      step.scratch_elements =
          int64_t{register_count(layout) >> std::popcount(folded)} * (team.threads() >> std::popcount(copies));
    for (int bit : step.traded) folded |= 1U << bit;
    for (int bit : step.bits.from(step.traded.size())) (step.place == Place::Registers ? folded : copies) |= 1U << bit;
    steps.push_back(std::move(step));
  }
  return steps;
}

int64_t step_bytes(const AxisStep& step, Scalar element) {
  return round_up(step.scratch_elements * byte_width(element), 16);
}

}  // namespace tegula::gpu
