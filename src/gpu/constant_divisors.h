#pragma once

#include "ir/function.h"

namespace tegula::gpu {

/// Turns an approximate f32 division by a constant into the product with its reciprocal, as ptxas would. Left to
/// ptxas, that would also happen in the codes that learn a divisor from a guard, and only in those.
ir::Function multiply_by_constant_reciprocals(const ir::Function& function);

}  // namespace tegula::gpu
