#include "gpu/scratch.h"

#include <algorithm>

#include "gpu/shared_layout.h"
#include "support/bits.h"

namespace tegula::gpu {

using namespace ir;

Layout layout_of(const Function& function, Value value, Team team) {
  const Type& type = function.type(value);
  if (type.is_tile()) return function.layout_of(type);
  return {.lanes = Layout::Bases(log2_of(team.lanes)), .warps = Layout::Bases(log2_of(team.warps))};
}

uint32_t AxisStep::mask() const {
  uint32_t all = 0;
  for (int bit : bits) all |= 1U << bit;
  return all;
}

std::vector<AxisStep> axis_steps(const Function& function, const Op& op, Team team) {
  using Place = AxisStep::Place;
  const Type& type = function.type(op.operands[0]);
  const Layout& layout = function.layout_of(type);
  int axis = op.get<int>(Attr::Axis);
  std::vector<std::pair<Place, int>> places;
  for (int32_t step = 1; step < type.shape[axis]; step *= 2) {
    uint32_t basis = step * axis_stride(type.shape, axis);
    int bit = find_basis(thread_bases(layout), basis);
    if (bit < 0) places.emplace_back(Place::Registers, find_basis(layout.registers, basis));
    if (bit >= 0 && op.get<Part>(Attr::Part) != Part::WithinThreads)
      places.emplace_back(1 << bit < team.lanes ? Place::Lanes : Place::Warps, bit);
  }
  if (op.code == Opcode::Reduce) std::ranges::sort(places);

  std::vector<AxisStep> steps;
  for (auto [place, bit] : places) {
    // One shuffle moves by a distance, so the lane bits of a step must be adjacent.
    if (steps.empty() || steps.back().place != place || (place == Place::Lanes && steps.back().bits.back() + 1 != bit))
      steps.push_back({.place = place});
    steps.back().bits.push_back(bit);
  }
  uint32_t folded = 0;
  uint32_t copies = copy_bits(layout);
  for (AxisStep& step : steps) {
    step.folded_registers = folded;
    step.copies = copies;
    if (step.place == Place::Warps)
      step.scratch_elements =
          int64_t{register_count(layout) >> std::popcount(folded)} * (team.threads() >> std::popcount(copies));
    (step.place == Place::Registers ? folded : copies) |= step.mask();
  }
  return steps;
}

int64_t step_bytes(const AxisStep& step, Scalar element) {
  return round_up(step.scratch_elements * byte_width(element), 16);
}

int64_t scratch_bytes(const Function& function, const Op& op, std::span<const uint32_t> uses, Team team) {
  auto layout = [&](Value value) { return layout_of(function, value, team); };
  switch (op.code) {
    case Opcode::ConvertLayout:
      return conversion_bytes(layout(op.operands[0]), layout(op.result()), function.type(op.result()));
    case Opcode::Gather: return tile_bytes(function.type(op.operands[0]));
    case Opcode::Histogram: return tile_bytes(function.type(op.result()));
    case Opcode::Reduce:
    case Opcode::Scan: {
      int64_t bytes = 0;
      for (const AxisStep& step : axis_steps(function, op, team))
        for (Value operand : op.operands) bytes += step_bytes(step, function.type(operand).element);
      return bytes;
    }
    case Opcode::Load:
    case Opcode::Atomic:
    case Opcode::CompareExchange: {
      // These may not be repeated, so one thread does the access and tells those that hold copies.
      bool happens_once = op.code != Opcode::Load || op.get(Attr::Volatile);
      bool is_shared = happens_once && uses[op.result().index] != 0 && copy_bits(layout(op.result())) != 0;
      return is_shared ? tile_bytes(function.type(op.result())) : 0;
    }
    default: return 0;
  }
}

}  // namespace tegula::gpu
