#pragma once

#include "gpu/dot_layouts.h"

namespace tegula::gpu {

/// Widens the operands and sums of each dot to types that its unit takes.
ir::Function legalize_dots(const ir::Function& function, const Target& target, Team team);

/// Puts each dot's operands where its unit reads them. One that a ring already holds in a usable arrangement is read
/// in place, transposed or not; any other is stored once, where it is computed. A left operand that comes from another
/// dot stays in registers. Dots by warp groups become `dot_async` followed by `dot_wait`. The value of a `box_store`
/// goes to shared memory too. `instruction_rows` is the user's wish for square instructions.
ir::Function place_dots(const ir::Function& function, const Target& target, Team team, int instruction_rows);

}  // namespace tegula::gpu
