#pragma once

#include "ir/function.h"

namespace tegula::gpu {

/// Where a loop only gathers a reduction in a carried value, as in `total = total * fade + sum(x)` or
/// `top = max(top, max(x))`, each thread gathers its own share, and the shares are combined once after the loop.
/// Layouts must have been assigned.
ir::Function defer_reductions(const ir::Function& function);

}  // namespace tegula::gpu
