#pragma once

#include "gpu/assumptions.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Turns `max(x * c)` into `max(x) * c` for a positive scalar `c`, which is exact. It does so where the product's other
/// use, `x * c - max`, has become an `fma`, so that the product then costs no instruction of its own. An argument
/// counts as positive under a guard, which also spares masked logits the product with their scale's sign.
ir::Function lift_scales(const ir::Function& function, Assumptions& assumptions);

}  // namespace tegula::gpu
