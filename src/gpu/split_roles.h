#pragma once

#include "gpu/layout.h"
#include "gpu/target.h"
#include "ir/function.h"

namespace tegula::gpu {

struct RoleOptions {
  int stages = 3;
  int most_stages = 3;
  bool may_trade_registers = true;
  int spare_stages = 0;  ///< Added to each innermost loop's.
};

/// Moves every `stream_load` into a producer role, which repeats the kernel's control flow and does nothing but fill
/// rings, as far ahead as they allow. The kernel's own warps wait for each slot where the load was. Loads with no dot
/// between them share a ring, and so do loops that follow one another. Slots are released by a later pass.
ir::Function split_roles(const ir::Function& function, const Target& target, Team team, const RoleOptions& options);

}  // namespace tegula::gpu
