#include "gpu/layout/coalescing.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "gpu/memory/shared_layout.h"
#include "ir/search.h"
#include "support/bits.h"

namespace tegula::gpu {
namespace {

constexpr int sector_bytes = 32;
constexpr int word_bytes = 4;
constexpr int line_bytes = 128;
/// For one instruction, a change of layout costs about as much as so many lines.
constexpr int lines_per_conversion = 8;

int vector_in(const Coalescing& wanted, const Layout& layout, const Shape& shape) {
  return std::min(wanted.vector, adjacent_elements(layout, shape, wanted.axis));
}

/// The adjacent bytes that a warp touches at once, up to a sector. Back-to-back widest accesses count as one.
int run_bytes(const Coalescing& wanted, const Layout& layout, const Shape& shape) {
  int count = vector_in(wanted, layout, shape);
  bool is_widest = count * wanted.element_bytes == widest_access_bytes;
  for (; count < shape[wanted.axis]; count *= 2) {
    uint32_t basis = count * axis_stride(shape, wanted.axis);
    if (find_basis(layout.lanes, basis) < 0 && !(is_widest && find_basis(layout.registers, basis) >= 0)) break;
  }
  return std::min(count * wanted.element_bytes, sector_bytes);
}

/// The size of the aligned groups along an axis in which no true element of a mask follows a false one.
int64_t falling_run(const ir::Function& function, const analysis::Facts& facts, ir::Value mask, int axis) {
  using enum ir::Compare;
  int64_t even = facts.of(mask).constancy(axis);
  const ir::Op* op = function.definition(mask);
  if (!op || even >= std::min(function.type(mask).shape[axis], widest_access_bytes)) return even;
  auto of_operand = [&](int operand, int along) { return falling_run(function, facts, op->operands[operand], along); };
  switch (op->code) {
    case ir::Opcode::And: {
      int64_t least = INT64_MAX;
      for (ir::Value part : joined_by(function, ir::Opcode::And, mask))
        least = std::min(least, falling_run(function, facts, part, axis));
      return std::max(even, least);
    }
    case ir::Opcode::ConvertLayout: return of_operand(0, axis);
    case ir::Opcode::Broadcast: {
      SmallVector<int32_t> axes = op->attributes.list(ir::Attr::Axes);
      size_t inner = std::ranges::find(axes, axis) - axes.begin();
      return inner < axes.size() ? std::max(even, of_operand(0, static_cast<int>(inner))) : even;
    }
    case ir::Opcode::ICmp: {
      auto how = op->get<ir::Compare>(ir::Attr::Compare);
      if (how == Eq || how == Ne) return even;
      bool is_less = how == Lt || how == Le || how == ULt || how == ULe;
      const analysis::AxisFacts& index = facts.of(op->operands[!is_less]).axes[axis];
      if (index.step != 1) return even;
      // An aligned group cannot wrap.
      int64_t run = std::min(index.run, facts.of(op->operands[is_less]).constancy(axis));
      while (run > 1 && index.divisibility_at(run) < run) run /= 2;
      return std::max(even, run);
    }
    default: return even;
  }
}

/// Whether a row's mask lets at most its first few elements through, so that how they are spread does not matter.
bool is_nearly_empty(const ir::Function& function, ir::Value mask) {
  return std::ranges::any_of(joined_by(function, ir::Opcode::And, mask), [&](ir::Value part) {
    const ir::Op* test = function.definition(part, ir::Opcode::ICmp);
    return test && test->get<ir::Compare>(ir::Attr::Compare) == ir::Compare::Lt &&
           function.definition(test->operands[0], ir::Opcode::Iota) &&
           constant_integer(function, test->operands[1]).value_or(INT64_MAX) <= widest_access_bytes;
  });
}

double stride_of(const Strides& strides, uint32_t basis) { return basis == 0 ? 0 : strides[log2_of(basis)]; }

/// The axis with the shortest stride that is not zero. Where nothing tells, it is the last, except that a dot's right
/// operand mostly holds weights, which are stored along their depth.
int nearest_axis(const ir::Function& function, const ir::Op& access, const Strides& strides, int last) {
  const Shape& shape = function.type(access.operands[0]).shape;
  auto shortest = [&](int axis) {
    double least = HUGE_VAL;
    for (int32_t step = 1; step < shape[axis]; step *= 2)
      if (double stride = stride_of(strides, step * axis_stride(shape, axis))) least = std::min(least, stride);
    return least;
  };
  int nearest = last;
  for (int axis = last - 1; axis >= 0; --axis)
    if (shortest(axis) < shortest(nearest)) nearest = axis;
  // Once dots are placed, the operand's arrangement in shared memory records that.
  auto multiplies_by_it = [&](const ir::Op& op) {
    if (op.code == ir::Opcode::ToShared && op.operands[0] == access.result())
      return slabs_of(function, function.type(op.result())).axis == last - 1;
    return op.code == ir::Opcode::Dot && op.operands[1] == access.result();
  };
  bool is_tied = nearest == last && shortest(last - 1) == shortest(last);
  return is_tied && access.code == ir::Opcode::Load && any_op(function, multiplies_by_it) ? last - 1 : nearest;
}

}  // namespace

bool adds_floats(const ir::Function& function, const ir::Op& access) {
  return access.code == ir::Opcode::Atomic && access.get<ir::Combine>(ir::Attr::Combine) == ir::Combine::FAdd &&
         function.type(access.result()).element != ir::Scalar::F64;
}

Coalescing coalescing_of(const ir::Function& function, const analysis::Facts& facts, const ir::Op& access) {
  ir::Value pointer = access.operands[0];
  ir::Value mask = access.operands[1];
  const Shape& shape = function.type(pointer).shape;
  Coalescing best{.axis = static_cast<int>(shape.size()) - 1,
                  .element_bytes = byte_width(function.type(access.operands[2]).element)};
  while (best.axis > 0 && shape[best.axis] == 1) --best.axis;
  bool is_atomic = access.code == ir::Opcode::Atomic || access.code == ir::Opcode::CompareExchange;
  for (int axis = best.axis; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    bool may_be_cut = !is_atomic && !access.get(ir::Attr::Volatile);
    int64_t width = std::min(analysis::access_width(facts, function, pointer, {}, best.element_bytes, axis),
                             may_be_cut ? falling_run(function, facts, mask, axis) : facts.of(mask).constancy(axis));
    int vector = static_cast<int>(std::min<int64_t>({width, widest_access_bytes / best.element_bytes, shape[axis]}));
    bool is_adjacent = vector > 1 || facts.of(pointer).axes[axis].step == best.element_bytes;
    if (is_atomic && !adds_floats(function, access)) vector = 1;
    if (is_adjacent && (!best.is_adjacent || vector > best.vector)) best = {axis, true, vector, best.element_bytes};
  }
  // A copy is only made of a load that moves whole words, though the `assume` that proved it may not have come along.
  if (access.code == ir::Opcode::CopyTile && best.vector * best.element_bytes < word_bytes) {
    int axis = slabs_of(function, function.type(access.operands[2])).axis;
    return {axis, true, word_bytes / best.element_bytes, best.element_bytes};
  }
  if (!best.is_adjacent && best.axis > 0)
    best.axis = nearest_axis(function, access, strides_of(function, facts, access), best.axis);
  if (best.vector == 1 && is_nearly_empty(function, mask)) best.is_adjacent = false;
  return best;
}

Strides strides_of(const ir::Function& function, const analysis::Facts& facts, const ir::Op& access) {
  Strides strides = likely_strides(function, facts, access.operands[0]);
  if (is_nearly_empty(function, access.operands[1])) std::ranges::fill(strides, 0);
  return strides;
}

int lines_touched(const Strides& strides, const Layout& layout) {
  return 1 << std::ranges::count_if(layout.lanes,
                                    [&](uint32_t basis) { return stride_of(strides, basis) >= line_bytes; });
}

Layout with_near_lanes(Layout layout, const Strides& strides, int vector_bytes) {
  auto distance = [&](uint32_t basis) {
    double stride = stride_of(strides, basis);
    return stride < vector_bytes || stride >= line_bytes ? line_bytes : stride;
  };
  bool has_changed = false;
  for (uint32_t& lane : std::views::reverse(layout.lanes)) {
    if (stride_of(strides, lane) < line_bytes) continue;
    uint32_t* nearest = &lane;
    for (Layout::Bases* bases : {&layout.registers, &layout.warps})
      for (uint32_t& basis : *bases)
        if (distance(basis) < distance(*nearest)) nearest = &basis;
    has_changed |= nearest != &lane;
    std::swap(lane, *nearest);
  }
  // Wide accesses are served to a few neighbouring lanes at a time.
  if (has_changed) std::ranges::stable_sort(layout.lanes, {}, distance);
  return layout;
}

Layout with_warps_of(const Layout& other, const Layout& layout, const Coalescing& wanted, const Strides& strides,
                     const Shape& shape) {
  if (find_basis(other.warps, 0) >= 0) return layout;
  Layout changed = layout;
  for (size_t bit = 0; bit < other.warps.size(); ++bit)
    for (Layout::Bases* bases : {&changed.registers, &changed.lanes, &changed.warps})
      if (int place = find_basis(*bases, other.warps[bit]); place >= 0) std::swap((*bases)[place], changed.warps[bit]);
  bool is_as_good = find_basis(changed.registers, 0) < 0 &&
                    vector_in(wanted, changed, shape) == vector_in(wanted, layout, shape) &&
                    lines_touched(strides, changed) <= lines_touched(strides, layout);
  return is_as_good ? changed : layout;
}

Layout with_warps_along(Layout layout, const Shape& shape, int axis, int vector) {
  auto is_along = [&](uint32_t basis) { return (basis & axis_mask(shape, axis)) >= vector * axis_stride(shape, axis); };
  for (uint32_t& warp : std::views::reverse(layout.warps))
    if (auto* spare = std::ranges::find_if(layout.registers, is_along);
        warp != 0 && !is_along(warp) && spare != layout.registers.end())
      std::swap(warp, *spare);
  return layout;
}

bool reads_table(const ir::Function& function, const analysis::Facts& facts, const ir::Op& load) {
  constexpr int64_t longest = 1 << 14;
  ir::Value pointer = load.operands[0];
  while (const ir::Op* step = function.definition(pointer)) {
    bool moves_little = step->code == ir::Opcode::AddPtr && facts.of(step->operands[1]).range.within(-longest, longest);
    if (!moves_little && info(step->code).rule != ir::TypeRule::Shaping) return false;
    pointer = step->operands[0];
  }
  return function.block_of(pointer) == ir::Function::body();
}

bool coalesces_well(const Coalescing& wanted, const Strides& strides, const Layout& layout, const Shape& shape,
                    Team team) {
  bool is_small = register_count(layout) <= 2 || find_basis(layout.lanes, 0) >= 0;
  if (is_small) return true;
  Layout ideal = blocked_layout(shape, wanted.axis, wanted.vector, team);
  if (!wanted.is_adjacent) {
    ideal = with_near_lanes(ideal, strides, wanted.element_bytes);
    return lines_touched(strides, layout) <= lines_touched(strides, ideal) + lines_per_conversion;
  }
  return 2 * vector_in(wanted, layout, shape) >= vector_in(wanted, ideal, shape) &&
         run_bytes(wanted, layout, shape) >= run_bytes(wanted, ideal, shape);
}

}  // namespace tegula::gpu
