#pragma once

#include "gpu/assumptions.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Hides the latency of the loads that feed dots in an innermost loop: each becomes an asynchronous copy into a ring,
/// issued `stages - 1` iterations early by the same warps that will read it. This is the path for every load that no
/// tensor map serves. A load stays as it is if its address depends on a carried value, if it has a fill other than
/// zero, or if a store in the loop may overwrite it. A loop's own `stages` wins, up to `most_stages`.
ir::Function stage_loads(const ir::Function& function, int stages, int most_stages, Assumptions& assumptions);

/// Why it leaves a dot's operand in an innermost loop alone, in words for the kernel's author; empty if it need not.
std::string_view why_not_staged(const ir::Function& function, const ir::Op& load, Assumptions assumptions);

}  // namespace tegula::gpu
