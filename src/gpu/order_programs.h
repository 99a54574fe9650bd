#pragma once

#include "ir/function.h"

namespace tegula::gpu {

/// Blocks start in the order of their ids, so a kernel whose loops grow with the id, as causal attention's do, would
/// end with its longest programs running alone. This counts such an axis backwards, unless programs communicate.
ir::Function order_programs(const ir::Function& function);

}  // namespace tegula::gpu
