#pragma once

#include "gpu/assumptions.h"
#include "gpu/layout.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Starts the loads of an innermost loop one iteration early, into registers, where they take few. That hides their
/// latency behind a reduction's barriers or a dot. A loop of known length that does little but load has nothing to
/// hide them behind, so it is unrolled instead, and a batch of iterations loads at once.
ir::Function prefetch_loads(const ir::Function& function, Team team, Assumptions& assumptions);

}  // namespace tegula::gpu
