#pragma once

#include "gpu/assumptions.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Hands the copy engine the accesses that gain from it: loads that feed dots and that a producer could issue ahead of
/// the rest of the kernel, and, if `with_stores`, large stores outside loops. It leaves the function as it is unless
/// a load in a loop gets a tensor map, since only then does a producer pay for itself.
ir::Function choose_boxes(const ir::Function& function, bool with_stores, Assumptions& assumptions);

/// The largest box that one instruction copies, innermost first, for a tile stored in slabs along `axis`.
std::array<uint32_t, 2> box_of(const ir::Type& tile, int axis);

}  // namespace tegula::gpu
