#pragma once

#include "ir/function.h"

namespace tegula::passes {

bool has_inline_ptx(const ir::Function& function);

/// Replaces inline PTX with ordinary ops, for the targets that have no PTX. It knows straight-line arithmetic on
/// registers, which is what kernels mostly use PTX for; any other instruction throws `Unsupported`.
/// Packs must have been arranged.
ir::Function translate_ptx(const ir::Function& function);

}  // namespace tegula::passes
