#pragma once

#include "gpu/assumptions.h"
#include "gpu/layout.h"
#include "ir/function.h"

namespace tegula::gpu {

/// A 32-bit offset such as `row * width + column` may wrap between any two elements, so each would need an address of
/// its own. Under a guard that it does not, this adds the parts to the pointer one by one, and a thread's accesses
/// then differ by constants. Kernels with dots would lose too much if such a guard failed; there it splits only 64-bit
/// offsets, which need none, so that a loop finds its rows' addresses ready.
ir::Function split_offsets(const ir::Function& function, Team team, Assumptions& assumptions);

}  // namespace tegula::gpu
