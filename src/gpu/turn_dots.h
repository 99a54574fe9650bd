#pragma once

#include "gpu/layout.h"
#include "gpu/target.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Computes `a @ b` as the transpose of `b.T @ a.T` where `a` is only loaded and `b` is computed in the loop, as
/// dequantised weights are. Warp groups take only the left operand from registers, so `b` then skips shared memory and
/// the barriers around it, and one group computes its part while the other multiplies.
ir::Function turn_dots(const ir::Function& function, const Target& target, Team team);

}  // namespace tegula::gpu
