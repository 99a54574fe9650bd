#pragma once

#include "ir/function.h"

namespace tegula::passes {

/// Makes a load volatile if the kernel plainly waits on it, though it does not say so: the load decides whether a
/// `while` goes on, its address is the same in each round, and it bypasses the caches or has a fence beside it.
///
///     while tl.load(flag) == 0: tl.debug_barrier()
void mark_polls(ir::Function& kernel);

}  // namespace tegula::passes
