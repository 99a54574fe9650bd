#include "gpu/dots/square_dots.h"

#include <algorithm>

#include "gpu/layout/coalescing.h"
#include "support/bits.h"

namespace tegula::gpu {

using namespace ir;

namespace {

constexpr int small_rows = 16;
constexpr int large_rows = 32;

bool is_fnuz(Scalar element) { return element == Scalar::F8E4M3Fnuz || element == Scalar::F8E5M2Fnuz; }

/// The columns of the result that the bits of a row's number, as the instruction counts them, stand for.
Layout::Bases instruction_columns(const Layout& result, int rows, Scalar sum) {
  const Layout::Bases& registers = result.registers;
  const Layout::Bases& lanes = result.lanes;
  if (rows == large_rows) return {registers[0], registers[1], lanes[5], registers[2], registers[3]};
  if (sum == Scalar::F64) return {lanes[4], lanes[5], registers[0], registers[1]};
  return {registers[0], registers[1], lanes[4], lanes[5]};
}

/// The first lanes take a row each. Where a tile has too few, they hold copies.
Layout::Bases row_lanes(const Shape& shape, int rows) {
  Layout::Bases lanes;
  for (int row = 1; row < rows; row *= 2) lanes.push_back(row < shape[shape.size() - 2] ? row * shape.back() : 0);
  return lanes;
}

}  // namespace

int elements_per_lane(const Function& function, const Op& dot, const Target& target) {
  Scalar lhs = function.type(dot.operands[0]).element;
  Scalar rhs = function.type(dot.operands[1]).element;
  Scalar sum = function.type(dot.result()).element;
  bool is_dense = target.has_dense_square_dots;
  if ((sum == Scalar::F64) != (lhs == Scalar::F64)) return 0;
  if (is_fnuz(lhs) && is_fnuz(rhs)) return is_dense ? 8 : 0;
  if (lhs != rhs) return 0;
  switch (lhs) {
    case Scalar::I8:
      if (sum != Scalar::I32 || dot.get(Attr::LhsUnsigned) || dot.get(Attr::RhsUnsigned)) return 0;
      return is_dense ? 8 : 4;
    case Scalar::F16:
    case Scalar::BF16: return 4;
    case Scalar::F32: return is_dense && dot.get<Precision>(Attr::Precision) == Precision::Tf32 ? 2 : 1;
    case Scalar::F64: return 1;
    default: return 0;
  }
}

std::optional<DotObstacle> obstacle_to_square_dots(const Function& function, const Op& dot, const Target& target) {
  int elements = elements_per_lane(function, dot, target);
  if (elements == 0) return {{"they do not take its types"}};
  if (function.type(dot.result()).shape.back() < small_rows)
    return {{"it has fewer than 16 columns", "a larger tile, with a mask"}};
  if (function.type(dot.operands[0]).shape.back() < elements * target.lanes / small_rows)
    return {{"it sums over fewer elements than one instruction", "a larger block along K"}};
  return std::nullopt;
}

int choose_instruction_rows(const Function& function, const Target& target, Team team, int asked) {
  int dots = 0;
  bool can_be_large = asked != small_rows;
  bool has_rows_for_all = true;
  bool has_pieces_for_all = true;
  function.walk([&](const Op& op) {
    if (op.code != Opcode::Dot || choose_dot_unit(function, op, target, team) != DotUnit::Square) return;
    const Type& type = function.type(op.result());
    ++dots;
    can_be_large &=
        type.element != Scalar::F64 && std::min(type.shape[type.rank() - 2], type.shape.back()) >= large_rows;
    has_rows_for_all &= type.elements() / type.shape.back() >= large_rows * team.warps;
    has_pieces_for_all &= type.elements() >= large_rows * large_rows * team.warps;
  });
  // The large instruction reads half the operands for the same work, unless it leaves warps idle or splits a row.
  bool gains = dots > 1 ? has_rows_for_all : has_pieces_for_all;
  return can_be_large && (gains || asked == large_rows) ? large_rows : small_rows;
}

Layout square_result_layout(const Function& function, const Op& dot, Team team, bool whole_rows) {
  const Shape& shape = function.type(dot.result()).shape;
  int rows = dot.get<int>(Attr::InstructionRows);
  auto with_runs_of = [&](uint32_t run) {
    Layout layout{.lanes = row_lanes(shape, rows)};
    for (uint32_t column = run; 1 << layout.lanes.size() < team.lanes; column *= 2) layout.lanes.push_back(column);
    spread_over_warps(layout, shape, team, {rows, rows}, whole_rows);
    return layout;
  };
  // Warps take the highest columns, and may leave too few for the longer runs.
  Layout layout = with_runs_of(4);
  return find_basis(layout.registers, small_rows) >= 0 ? with_runs_of(8) : layout;
}

Layout square_operand_layout(const Function& function, const Op& dot, int side, const Layout& result) {
  const Type& type = function.type(dot.operands[side]);
  const Type& sums = function.type(dot.result());
  int rows = dot.get<int>(Attr::InstructionRows);
  int depth_axis = type.rank() - 1 - side;
  uint32_t depth_step = axis_stride(type.shape, depth_axis);
  Layout layout{.lanes = side == 0 ? row_lanes(type.shape, rows) : instruction_columns(result, rows, sums.element)};
  for (auto k = dot.get<uint32_t>(Attr::Pack); layout.lanes.size() < result.lanes.size(); k *= 2)
    layout.lanes.push_back(k * depth_step);
  for (int32_t k = 1; k < type.shape[depth_axis]; k *= 2)
    if (find_basis(layout.lanes, k * depth_step) < 0) layout.registers.push_back(k * depth_step);
  follow_result(layout, type.shape, depth_axis, result, sums.shape);
  return layout;
}

Layout turning_layout(const Type& tile, int loaded_axis, int vector, int read_axis, Team team) {
  constexpr size_t lanes_of_a_line = 3;
  int64_t per_thread = tile.elements() / team.threads();
  int64_t vectors =
      std::min<int64_t>({per_thread / vector, tile.shape[read_axis], widest_access_bytes / byte_width(tile.element)});
  if (vectors < 2) return blocked_layout(tile.shape, loaded_axis, vector, team);

  // The patches are laid out as single vectors would be.
  Shape patches = tile.shape;
  patches[read_axis] /= static_cast<int32_t>(vectors);
  Layout layout = blocked_layout(patches, loaded_axis, vector, team);
  uint32_t read_step = axis_stride(tile.shape, read_axis);
  for (Layout::Bases* bases : {&layout.registers, &layout.lanes, &layout.warps})
    for (uint32_t& basis : *bases) basis *= basis >= read_step ? vectors : 1;
  for (int64_t k = vectors / 2; k >= 1; k /= 2) layout.registers.insert_at(log2_of(vector), k * read_step);

  // Lanes that write the two halves of 16 bytes do so together, or they would use only half the banks.
  for (Layout::Bases* bases : {&layout.lanes, &layout.warps})
    if (int bit = find_basis(*bases, vectors * read_step);
        bit >= 0 && (bases != &layout.lanes || bit > lanes_of_a_line))
      std::swap((*bases)[bit], layout.lanes[lanes_of_a_line]);
  return layout;
}

}  // namespace tegula::gpu
