#pragma once

#include "ir/function.h"

namespace tegula::passes {

/// Moves each pure op out of the loops that do not change its operands, at any level. An op that only enlarges a tile
/// stays where it is, since its result costs more to keep than to make, unless real work that leaves needs it.
ir::Function hoist_invariants(const ir::Function& function);

}  // namespace tegula::passes
