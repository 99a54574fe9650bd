#include "gpu/plan/scale.h"

#include <algorithm>
#include <bit>

namespace tegula::gpu {
namespace {

using namespace ir;

struct Class {
  uint64_t most;
  double typical;
};
/// The first of each stands for the unknown. Crowds are bounded in eighths of a program.
constexpr Class crowds[] = {{0, 16}, {1, 0.1}, {2, 0.2},  {4, 0.4},  {8, 1},      {16, 2},
                            {32, 4}, {64, 8},  {128, 14}, {512, 32}, {2048, 128}, {UINT32_MAX, 512}};
constexpr Class lengths[] = {{0, 24}, {2, 2}, {6, 4}, {24, 12}, {96, 48}, {768, 400}, {UINT32_MAX, 3000}};

uint8_t class_of(std::span<const Class> classes, uint64_t number, uint64_t unit = 1) {
  return std::find_if(classes.begin(), classes.end() - 1, [&](Class known) { return number <= known.most * unit; }) -
         classes.begin();
}

/// Where programs differ, this is about their mean. A bound as loose as an integer's range says nothing.
std::optional<int64_t> typical_of(Interval count) {
  if (!count.within(-(1 << 20), 1 << 20)) return std::nullopt;
  return std::max<int64_t>((std::max<int64_t>(count.least, 0) + count.most + 1) / 2, 1);
}

}  // namespace

double Scale::programs_per_multiprocessor() const { return crowds[crowd].typical; }
double Scale::iterations() const {
  // A grid that cannot fill the card takes long enough to matter only if its loops are long.
  constexpr double of_few_programs = 96;
  return length == 0 && programs_per_multiprocessor() <= 1 ? of_few_programs : lengths[length].typical;
}

bool Scale::extends_to(Scale launch) const {
  if (std::ranges::max(most_merged) <= 1) return launch.is_known() && launch.crowd <= crowd;
  return launch.crowd >= crowd && std::ranges::equal(most_merged, launch.most_merged, std::less_equal());
}

std::vector<Scale> Gauge::landmarks() const {
  constexpr uint32_t multiprocessors = 8;
  std::vector<Scale> scales;
  for (uint32_t programs : {4, 1, 64, 512, 2048, 4096}) {
    Scale& scale = scales.emplace_back(Gauge().measure({}, {programs, 1, 1}, multiprocessors));
    uint8_t spare = std::max<uint8_t>(scale.most_merged[0], 1);
    for (size_t axis = 0; axis < is_mergeable_.size(); ++axis)
      scale.most_merged[axis] = is_mergeable_[axis] ? spare : 1;
  }
  return scales;
}

Scale Gauge::measure(std::span<const uint64_t> arguments, Grid grid, uint32_t multiprocessors) const {
  uint64_t programs = uint64_t{grid[0]} * grid[1] * grid[2];
  Scale scale{.crowd = class_of(crowds, 8 * programs, multiprocessors)};
  if (programs == 0) return scale;
  // Merging must leave each multiprocessor two blocks, and idle at most an eighth of the places.
  auto spare = static_cast<uint32_t>(std::min<double>(crowds[scale.crowd].typical / 2, Retiling::largest_factor));
  auto allow = [&](size_t axis, uint32_t extent, uint32_t beside_divisors) {
    uint32_t fitting = std::max(extent & -extent, beside_divisors);
    scale.most_merged[axis] = static_cast<uint8_t>(std::bit_floor(std::min(fitting, spare)));
  };
  for (size_t axis = 0; axis < grid.size(); ++axis) allow(axis, grid[axis], grid[axis] / 8);
  if (terms_.empty()) return scale;

  SmallVector<Interval, 128> values = evaluate_terms(terms_, arguments, grid);
  if (rectangle_) {
    Interval rows = values[rectangle_->rows], columns = values[rectangle_->columns];
    bool fits = values[rectangle_->misfit].within(0, 0) && either(rows, columns).within(1, UINT16_MAX);
    allow(0, fits ? rows.least : 1, 1);
    allow(rectangle_->way_of_columns, fits ? columns.least : 1, 1);
  }
  if (std::optional<int64_t> count = count_ ? typical_of(values[*count_]) : std::nullopt)
    scale.length = class_of(lengths, *count);
  return scale;
}

std::optional<int64_t> Gauge::iterations(std::span<const uint64_t> arguments, Grid grid) const {
  if (varying_loops_ == 0) return 0;
  if (varying_loops_ > 1 || !count_) return std::nullopt;
  return typical_of(evaluate_terms(terms_, arguments, grid)[*count_]);
}

}  // namespace tegula::gpu
