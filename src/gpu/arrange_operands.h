#pragma once

#include "gpu/target.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Rearranges the shared tiles that plain loads take to square dots, now that both sides have their layouts: 16 bytes
/// along K for each read, and the fewest conflicts between banks.
ir::Function arrange_operands(const ir::Function& function, const Target& target);

}  // namespace tegula::gpu
