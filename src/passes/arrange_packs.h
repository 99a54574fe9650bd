#pragma once

#include "ir/function.h"

namespace tegula::passes {

bool has_packs(const ir::Function& function);

/// Settles which elements share a pack of inline assembly. Kernels count on those that one thread loads together:
/// neighbours along the axis that was contiguous in memory, or else along the last. So this runs on the kernel as
/// written, for every target. Afterwards each row of the last axis is one pack or, if that is a power of two, several.
ir::Function arrange_packs(const ir::Function& function);

}  // namespace tegula::passes
