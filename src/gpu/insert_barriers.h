#pragma once

#include "gpu/assumptions.h"
#include "gpu/layout.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Puts a barrier wherever two threads could otherwise touch the same shared or global memory out of program order.
/// In loops, where a barrier would be paid again and again, a guard that keeps two arguments apart is tried first.
/// Needs shared memory allocated.
ir::Function insert_barriers(const ir::Function& function, Team team, Assumptions& assumptions);

}  // namespace tegula::gpu
