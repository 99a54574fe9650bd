#pragma once

#include "ir/function.h"

namespace tegula::passes {

/// Adds up as scalars the steps by which a tile of offsets or pointers moves on, again and again. The test of each
/// access works its addresses out anew, and would otherwise repeat all the steps before it.
ir::Function sum_steps(const ir::Function& function);

}  // namespace tegula::passes
