#pragma once

#include "ir/function.h"
#include "ir/launch_recipe.h"

namespace tegula::gpu {

/// Whether all programs take about equally long and none can tell how they are dealt to blocks.
bool may_be_persistent(const ir::Function& function);

/// Wraps the kernel in a loop over program ids, dealt round-robin to as many blocks as are resident. The producer then
/// fetches the next program's first tiles during this one's epilogue. Adds the grid's extents as parameters.
ir::Function make_persistent(const ir::Function& function, ir::LaunchRecipe& recipe);

}  // namespace tegula::gpu
