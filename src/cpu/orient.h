#pragma once

#include "ir/function.h"

namespace tegula::cpu {

/// Vectors run along a tile's last axis. This wraps ops in transposes wherever another axis serves better, and those
/// between neighbours cancel. An access walks memory in order whichever way its tile is used.
ir::Function orient(const ir::Function& function, int lanes);

}  // namespace tegula::cpu
