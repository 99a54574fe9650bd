#pragma once

#include "gpu/layout.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Gives every tile in registers a layout, once, from the costly ops outwards: dots dictate theirs, then memory
/// accesses in order of size. Tiles that can be recomputed (indices, masks, broadcasts, reads of shared memory) have no
/// layout of their own and are rebuilt in each one that is asked for. What still disagrees gets a `convert_layout`.
/// Needs dots placed and extents that are powers of two.
ir::Function assign_layouts(const ir::Function& function, Team team);

}  // namespace tegula::gpu
