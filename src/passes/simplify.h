#pragma once

#include "ir/function.h"

namespace tegula::passes {

/// The simplifications that need more than one op's operands: decided branches and comparisons, loops of at most one
/// trip, carried values that never change, unsigned division where signs are known, and sums that a `dot` can absorb.
ir::Function simplify(const ir::Function& function);

}  // namespace tegula::passes
