#pragma once

#include "ir/function.h"
#include "ir/launch_recipe.h"

namespace tegula::gpu {

/// Whether all programs take about equally long and none can tell how they are dealt to blocks.
bool may_be_persistent(const ir::Function& function);

/// Wraps the kernel in a loop over program ids, dealt round-robin to as many blocks as are resident. The producer then
/// fetches the next program's first tiles during this one's epilogue. Adds the grid's extents as parameters.
///
/// If `may_pair`, blocks run in clusters of two, on neighbouring programs. Each works out the other's boxes as well as
/// its own, and a box that both want is fetched once. Nothing need be known of how the kernel maps ids to tiles.
ir::Function make_persistent(const ir::Function& function, bool may_pair, ir::LaunchRecipe& recipe);

}  // namespace tegula::gpu
