#pragma once

#include "ir/function.h"

namespace tegula::cpu {

/// Vectors run along a tile's last axis. This wraps in transposes each load and store whose addresses look adjacent
/// along some other axis, so that memory is walked in order and the tile is turned in registers.
ir::Function orient_accesses(const ir::Function& function);

}  // namespace tegula::cpu
