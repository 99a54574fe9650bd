#pragma once

#include "ir/function.h"

namespace tegula::passes {

bool has_inline_ptx(const ir::Function& function);

/// Replaces inline PTX with ordinary ops, for the targets that have no PTX. It knows arithmetic on registers, branches
/// and global memory; any other instruction throws `Unsupported`.
/// Packs must have been arranged. `lanes` are a warp's, and matter only at the thread level.
ir::Function translate_ptx(const ir::Function& function, int lanes = 32);

}  // namespace tegula::passes
