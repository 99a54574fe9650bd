#pragma once

#include "ir/function.h"

namespace tegula::gpu {

/// At the thread level, moves each read of a square dot's fragment to a few matrix instructions before the first that
/// needs it. Those hide its latency, and only so many fragments take registers at once.
ir::Function pace_reads(ir::Function function);

}  // namespace tegula::gpu
