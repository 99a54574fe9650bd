#pragma once

#include "gpu/assumptions.h"
#include "gpu/layout.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Starts the loads of an innermost loop one iteration early, into registers, where they take few. That hides their
/// latency behind a reduction's barriers or a dot. A loop of known length that does little but load has nothing to
/// hide them behind, so it is unrolled instead, and a batch of iterations loads at once.
///
/// Once dots are placed, it also takes their operands, in loops that have at least two of `stages` and `most_stages`.
/// An iteration then begins by moving them to shared memory, and the next ones load into the same registers.
ir::Function prefetch_loads(const ir::Function& function, Team team, Assumptions& assumptions, int stages = 1,
                            int most_stages = 1);

/// For an operand that stayed in its iteration although its loop has stages.
std::string_view why_not_prefetched(const ir::Function& function, const ir::Op& load, Team team,
                                    Assumptions assumptions);

}  // namespace tegula::gpu
