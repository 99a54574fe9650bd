#pragma once

#include <optional>
#include <string_view>

#include "gpu/layout/layout.h"
#include "gpu/target.h"
#include "ir/function.h"

/// Which unit computes a dot, and the layouts that its instructions dictate.
namespace tegula::gpu {

enum class DotUnit : uint8_t {
  Scalar,  ///< Multiply-adds on operands in shared memory. Serves every type and size.
  Warp,    ///< Tensor cores on 16 x 8 fragments in registers.
  Square,  ///< Matrix cores on 16 x 16 or 32 x 32 fragments in registers; see square_dots.h.
  Group,   ///< Tensor cores on 64-row tiles, for four warps at once and asynchronously.
};
inline constexpr int group_warps = 4;
inline constexpr int group_rows = 64;
inline constexpr int most_group_columns = 256;
/// Every tensor-core instruction consumes this much of K.
inline constexpr int dot_step_bytes = 32;

/// What keeps a dot from a unit, in words for its author.
struct DotObstacle {
  std::string_view reason;
  std::string_view advice;
};
std::optional<DotObstacle> obstacle_to_tensor_cores(const ir::Function& function, const ir::Op& dot);
std::optional<DotObstacle> obstacle_to_groups(const ir::Function& function, const ir::Op& dot, Team team);

DotUnit choose_dot_unit(const ir::Function& function, const ir::Op& dot, const Target& target, Team team);

/// Completes a result's layout, of which one warp computes `piece` at a time: warps take batches, then rows or
/// columns, whichever are more, or the rows first.
void spread_over_warps(Layout& layout, const Shape& shape, Team team, const Shape& piece, bool rows_first);
/// Completes an operand's layout, given its lanes and first registers.
void follow_result(Layout& operand, const Shape& shape, int depth_axis, const Layout& result,
                   const Shape& result_shape);

/// With `whole_rows`, warps split the rows before the columns, which keeps row reductions within a warp and lets the
/// result be the next dot's left operand as it stands.
Layout dot_result_layout(DotUnit unit, const Shape& shape, Team team, bool whole_rows);
/// For a tensor-core dot whose result has the given layout and shape.
Layout dot_lhs_layout(const Layout& result, const Shape& result_shape, const ir::Type& lhs);
Layout dot_rhs_layout(const Layout& result, const Shape& result_shape, const ir::Type& rhs);

}  // namespace tegula::gpu
