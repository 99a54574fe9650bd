#pragma once

#include "gpu/dot_layouts.h"

namespace tegula::gpu {

/// Widens the operands and sums of each dot to types that its unit takes.
ir::Function legalize_dots(const ir::Function& function, const Target& target, Team team);

struct DotWishes {
  int instruction_rows = 0;  ///< The user's, for square instructions.
  /// Whether 8-bit floats that a square dot needs widened stay narrow in shared memory. Each warp then converts its
  /// own.
  bool saves_memory = false;
};

/// Puts each dot's operands where its unit reads them. One that a ring already holds in a usable arrangement is read
/// in place, transposed or not; any other is stored once, where it is computed. A left operand that comes from another
/// dot stays in registers. Dots by warp groups become `dot_async` followed by `dot_wait`. The value of a `box_store`
/// goes to shared memory too.
ir::Function place_dots(const ir::Function& function, const Target& target, Team team, DotWishes wishes);

}  // namespace tegula::gpu
