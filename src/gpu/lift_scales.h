#pragma once

#include "gpu/assumptions.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Turns `max(x * c)` into `max(x) * c` for a positive scalar `c`, which is exact. In a softmax the product's only
/// other use is `x * c - max`, so it then costs no instruction of its own. An argument counts as positive under a
/// guard.
ir::Function lift_scales(const ir::Function& function, Assumptions& assumptions);

}  // namespace tegula::gpu
