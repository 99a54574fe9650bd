#pragma once

#include "gpu/assumptions.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Marks as `near` the sums that make a tile of pointers from one scalar and offsets of less than 2 GiB, so that loads
/// and stores through it need one address for the warp and 32 bits for each lane. What all elements share goes to the
/// scalar, so the array may be far larger. The facts prove the bound, or a guard checks it. Without dots the gain is
/// too small for a kernel's first guard, which would cost it the plain ABI.
ir::Function bound_offsets(const ir::Function& function, Assumptions& assumptions);

}  // namespace tegula::gpu
