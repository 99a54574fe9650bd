#pragma once

#include <functional>

#include "cpu/compile.h"
#include "ir/function.h"

namespace tegula::cpu {

/// Vectors run along a tile's last axis. This wraps ops in transposes wherever another axis serves better, and those
/// between neighbours cancel. An access walks memory in order whichever way its tile is used.
ir::Function orient(const ir::Function& function, int lanes, Folds folds);

/// Turns only the reductions and scans of floats, as `orient` would after `prepare`.
ir::Function settle_folds(const ir::Function& kernel, int lanes,
                          const std::function<ir::Function(const ir::Function&)>& prepare);

}  // namespace tegula::cpu
