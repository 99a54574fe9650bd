#include "gpu/dots/instructions.h"

#include <algorithm>
#include <utility>

#include "gpu/dots/square_dots.h"
#include "support/bits.h"

namespace tegula::gpu {
namespace {

using ir::Scalar;

bool tensor_cores_take(Scalar element, ir::Precision precision) {
  switch (element) {
    case Scalar::I8:
    case Scalar::F8E4M3:
    case Scalar::F8E5M2:
    case Scalar::F16:
    case Scalar::BF16: return true;
    case Scalar::F32: return precision == ir::Precision::Tf32;
    default: return false;
  }
}

/// Gives the registers every bit of the index that has no place yet, lowest first.
void fill_registers(Layout& layout, const Shape& shape) {
  uint32_t used = 0;
  for (const Layout::Bases* bases : {&layout.registers, &layout.lanes, &layout.warps})
    for (uint32_t basis : *bases) used |= basis;
  for (uint32_t bit = 1; bit < ir::element_count(shape); bit *= 2)
    if (!(used & bit)) layout.registers.push_back(bit);
}

/// A square patch of results per thread, which needs the fewest operands.
Layout scalar_result_layout(const Shape& shape, Team team) {
  int columns = static_cast<int>(shape.size()) - 1;
  int64_t per_thread = std::max<int64_t>(ir::element_count(shape) / team.threads(), 1);
  int64_t width = std::min<int64_t>(int64_t{1} << (log2_of(per_thread) + 1) / 2, 4);
  return blocked_layout(shape, columns, width, team);
}

/// The result's warps as an operand sees them: those that split its other axis hold copies.
Layout::Bases operand_warps(const Layout& result, const Shape& result_shape, const Shape& operand, int depth_axis) {
  Layout::Bases warps;
  for (uint32_t basis : result.warps) {
    uint32_t index = 0;
    for (int axis = 0; axis < static_cast<int>(operand.size()); ++axis)
      if (axis != depth_axis)
        index += (basis & axis_mask(result_shape, axis)) / axis_stride(result_shape, axis) * axis_stride(operand, axis);
    warps.push_back(index);
  }
  return warps;
}

}  // namespace

std::optional<DotObstacle> obstacle_to_tensor_cores(const ir::Function& function, const ir::Op& dot) {
  const ir::Type& lhs = function.type(dot.operands[0]);
  const ir::Type& result = function.type(dot.result());
  auto precision = dot.get<ir::Precision>(ir::Attr::Precision);
  if (lhs.element == Scalar::F32 && result.element == Scalar::F32 && precision != ir::Precision::Tf32)
    return {{"its float32 products must be exact", R"(input_precision="tf32" or "tf32x3")"}};
  if (!tensor_cores_take(lhs.element, precision) ||
      !tensor_cores_take(function.type(dot.operands[1]).element, precision) || result.element == Scalar::F64)
    return {{"they do not take its types"}};
  if (result.shape[result.rank() - 2] < 16 || result.shape.back() < 8)
    return {{"it has fewer than 16 rows or 8 columns", "a larger tile, with a mask"}};
  if (lhs.shape.back() * byte_width(lhs.element) < dot_step_bytes)
    return {{"it sums over fewer than 32 bytes", "a larger block along K"}};
  return std::nullopt;
}

std::optional<DotObstacle> obstacle_to_groups(const ir::Function& function, const ir::Op& dot, Team team) {
  const ir::Type& result = function.type(dot.result());
  if (result.rank() != 2) return {{"it has a batch axis", "one batch per program"}};
  if (result.shape[0] < group_rows) return {{"it has fewer than 64 rows"}};
  if (team.warps < group_warps) return {{"the block has fewer than 4 warps", "num_warps=4"}};
  return std::nullopt;
}

DotUnit choose_dot_unit(const ir::Function& function, const ir::Op& dot, const Target& target, Team team) {
  if (target.has_square_dots) return obstacle_to_square_dots(function, dot, target) ? DotUnit::Scalar : DotUnit::Square;
  if (obstacle_to_tensor_cores(function, dot)) return DotUnit::Scalar;
  return target.has_group_dots && !obstacle_to_groups(function, dot, team) ? DotUnit::Group : DotUnit::Warp;
}

void spread_over_warps(Layout& layout, const Shape& shape, Team team, const Shape& piece, bool rows_first) {
  uint32_t row = shape.back();
  uint32_t matrix = shape[shape.size() - 2] * row;
  uint32_t next_batch = matrix;
  uint32_t next_row = piece[0] * row;
  uint32_t columns = row;
  for (int warps = 1; warps < team.warps; warps *= 2) {
    uint32_t rows = piece[0] * matrix / next_row;
    bool split_rows = next_row < matrix && (rows_first || rows >= columns);
    uint32_t basis = 0;
    if (next_batch < ir::element_count(shape)) {
      basis = std::exchange(next_batch, 2 * next_batch);
    } else if (split_rows) {
      basis = std::exchange(next_row, 2 * next_row);
    } else if (columns > piece[1]) {
      basis = columns /= 2;
    }
    layout.warps.push_back(basis);
  }
  fill_registers(layout, shape);
}

void follow_result(Layout& operand, const Shape& shape, int depth_axis, const Layout& result,
                   const Shape& result_shape) {
  operand.warps = operand_warps(result, result_shape, shape, depth_axis);
  fill_registers(operand, shape);
}

Layout dot_result_layout(DotUnit unit, const Shape& shape, Team team, bool whole_rows) {
  if (unit == DotUnit::Scalar) return scalar_result_layout(shape, team);
  uint32_t row = shape.back();
  Layout layout{.registers = {1, 8 * row}, .lanes = {2, 4, row, 2 * row, 4 * row}};
  spread_over_warps(layout, shape, team, {16, 8}, unit == DotUnit::Group || whole_rows);
  return layout;
}

Layout dot_lhs_layout(const Layout& result, const Shape& result_shape, const ir::Type& lhs) {
  uint32_t word = 4 / byte_width(lhs.element);
  uint32_t row = lhs.shape.back();
  Layout layout{.lanes = {word, 2 * word, row, 2 * row, 4 * row}};
  for (uint32_t k = 1; k < word; k *= 2) layout.registers.push_back(k);
  layout.registers.push_back(8 * row);
  follow_result(layout, lhs.shape, lhs.rank() - 1, result, result_shape);
  return layout;
}

Layout dot_rhs_layout(const Layout& result, const Shape& result_shape, const ir::Type& rhs) {
  uint32_t word = 4 / byte_width(rhs.element);
  uint32_t row = rhs.shape.back();
  Layout layout{.lanes = {word * row, 2 * word * row, 1, 2, 4}};
  for (uint32_t k = 1; k < word; k *= 2) layout.registers.push_back(k * row);
  layout.registers.push_back(4 * word * row);
  follow_result(layout, rhs.shape, rhs.rank() - 2, result, result_shape);
  return layout;
}

}  // namespace tegula::gpu
