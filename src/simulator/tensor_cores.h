#pragma once

#include "simulator/barriers.h"
#include "simulator/memory.h"

/// The matrix instructions, after the PTX manual. Each runs the op that the warp is at.
namespace tegula::simulator {

void multiply_in_warp(Warp& warp);
/// One warp's 16 rows of a `wgmma`.
void multiply_in_group(Warp& warp, Memory& memory, WarpGroups& groups);

}  // namespace tegula::simulator
