#pragma once

#include "ir/function.h"

namespace tegula::gpu {

/// At the thread level, moves pure ops that only one side of a divergent branch needs into that side. Such branches
/// serve the edges of tiles, and most warps skip them.
ir::Function sink_into_branches(ir::Function function);

}  // namespace tegula::gpu
