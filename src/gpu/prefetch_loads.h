#pragma once

#include "gpu/assumptions.h"
#include "gpu/layout.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Starts the loads of an innermost loop one iteration early, into registers, where they take few. That hides their
/// latency behind a reduction's barriers or a dot.
ir::Function prefetch_loads(const ir::Function& function, Team team, Assumptions& assumptions);

}  // namespace tegula::gpu
