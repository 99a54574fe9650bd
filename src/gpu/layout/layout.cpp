#include "gpu/layout/layout.h"

#include <algorithm>

#include "support/bits.h"

namespace tegula::gpu {

uint32_t apply_bases(const Layout::Bases& bases, uint32_t number) {
  uint32_t sum = 0;
  for (; number != 0; number &= number - 1) sum ^= bases[std::countr_zero(number)];
  return sum;
}

int find_basis(const Layout::Bases& bases, uint32_t basis) {
  const uint32_t* found = std::ranges::find(bases, basis);
  return found == bases.end() ? -1 : static_cast<int>(found - bases.begin());
}

uint32_t axis_stride(const Shape& shape, int axis) {
  uint32_t stride = 1;
  for (int32_t extent : shape.from(axis + 1)) stride *= extent;
  return stride;
}

uint32_t axis_mask(const Shape& shape, int axis) { return (shape[axis] - 1) * axis_stride(shape, axis); }

int register_of(const Layout& layout, uint32_t index) {
  int number = 0;
  for (size_t bit = 0; bit < layout.registers.size(); ++bit)
    if (index & layout.registers[bit]) number |= 1 << bit;
  return number;
}

int adjacent_elements(const Layout& layout, const Shape& shape, int axis) {
  int count = 1;
  while (count < shape[axis] && find_basis(layout.registers, count * axis_stride(shape, axis)) >= 0) count *= 2;
  return count;
}

Layout::Bases thread_bases(const Layout& layout) {
  Layout::Bases bases = layout.lanes;
  bases.append(layout.warps);
  return bases;
}

uint32_t copy_bits(const Layout& layout) {
  Layout::Bases bases = thread_bases(layout);
  uint32_t bits = 0;
  for (size_t bit = 0; bit < bases.size(); ++bit)
    if (bases[bit] == 0) bits |= 1U << bit;
  return bits;
}

Layout blocked_layout(const Shape& shape, int axis, int64_t vector, Team team, int64_t least_vector) {
  Layout::Bases free;
  auto add_bits_of = [&](int of) {
    for (int32_t step = 1; step < shape[of]; step *= 2) free.push_back(step * axis_stride(shape, of));
  };
  add_bits_of(axis);
  for (int other = static_cast<int>(shape.size()) - 1; other >= 0; --other)
    if (other != axis) add_bits_of(other);
  auto take = [&](Layout::Bases& into, int count, size_t from) {
    for (int i = 0; i < count; ++i) {
      into.push_back(from < free.size() ? free[from] : 0);
      if (from < free.size()) free.erase_at(from);
    }
  };

  Layout layout;
  vector = std::clamp<int64_t>(ir::element_count(shape) / team.threads(), least_vector,
                               std::min<int64_t>(vector, shape[axis]));
  take(layout.registers, log2_of(vector), 0);
  take(layout.lanes, log2_of(team.lanes), 0);
  // Warps take whole rows where there are enough, so that a reduction along a row stays within a warp.
  size_t warp_bits = log2_of(team.warps);
  size_t along_row = std::ranges::count_if(free, [&](uint32_t bit) { return bit & axis_mask(shape, axis); });
  take(layout.warps, static_cast<int>(warp_bits), std::min(along_row, free.size() - std::min(free.size(), warp_bits)));
  layout.registers.append(free);
  return layout;
}

Layout with_warps_interleaved(Layout layout, const Shape& shape, int axis) {
  uint32_t along = axis_mask(shape, axis);
  uint32_t last_lane = 0;
  for (uint32_t basis : layout.lanes) last_lane = std::max(last_lane, basis & along);
  SmallVector<uint32_t*, 16> places;
  Layout::Bases bits;
  for (Layout::Bases* bases : {&layout.warps, &layout.registers})
    for (uint32_t& basis : *bases)
      if (last_lane != 0 && (basis & along) > last_lane) places.push_back(&basis), bits.push_back(basis);
  std::ranges::sort(bits);
  for (size_t i = 0; i < places.size(); ++i) *places[i] = bits[i];
  return layout;
}

uint32_t project(uint32_t index, const Shape& from, const Shape& to, std::span<const int32_t> axes) {
  uint32_t projected = 0;
  for (size_t axis = 0; axis < to.size(); ++axis)
    projected = projected * to[axis] + (index / axis_stride(from, axes[axis]) & (to[axis] - 1));
  return projected;
}

Layout project(const Layout& layout, const Shape& from, const Shape& to, std::span<const int32_t> axes) {
  Layout projected;
  for (uint32_t basis : layout.registers)
    if (uint32_t kept = project(basis, from, to, axes)) projected.registers.push_back(kept);
  for (uint32_t basis : layout.lanes) projected.lanes.push_back(project(basis, from, to, axes));
  for (uint32_t basis : layout.warps) projected.warps.push_back(project(basis, from, to, axes));
  return projected;
}

SmallVector<int32_t> axes_except(int rank, int axis) {
  SmallVector<int32_t> axes;
  for (int other = 0; other < rank; ++other)
    if (other != axis) axes.push_back(other);
  return axes;
}

Layout without_axis(const Layout& layout, const Shape& shape, int axis) {
  Shape rest = shape;
  rest.erase_at(axis);
  return project(layout, shape, rest, axes_except(static_cast<int>(shape.size()), axis));
}

SmallVector<int32_t> inverse_permutation(std::span<const int32_t> axes) {
  SmallVector<int32_t> inverse(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) inverse[axes[i]] = static_cast<int32_t>(i);
  return inverse;
}

}  // namespace tegula::gpu
