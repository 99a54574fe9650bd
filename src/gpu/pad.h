#pragma once

#include "ir/function.h"

namespace tegula::gpu {

/// Each extent rounded up to a power of two.
ir::Shape padded(ir::Shape shape);

/// Rounds every extent up to a power of two, as layouts need. The padding holds any value, and each op that would
/// observe it is made to ignore it. Runs after `expand_for_gpu`.
ir::Function pad_to_powers_of_two(const ir::Function& function);

}  // namespace tegula::gpu
