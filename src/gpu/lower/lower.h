#pragma once

#include "gpu/layout/layout.h"
#include "gpu/target.h"
#include "ir/function.h"

namespace tegula::gpu {

/// From the scheduled level to the thread level: each tile becomes one scalar per register of its layout. Decides
/// nothing that the schedule could have: layouts, buffers and barriers must all be in place. Adds a parameter for each
/// tensor map. `max_registers` is each thread's limit at the kernel's entry, or 0.
ir::Function lower_to_threads(const ir::Function& function, const Target& target, Team team, size_t tensor_maps,
                              int max_registers);

/// At the thread level, moves pure ops that only one side of a divergent branch needs into that side. Such branches
/// serve the edges of tiles, and most warps skip them.
ir::Function sink_into_branches(ir::Function function);

}  // namespace tegula::gpu
