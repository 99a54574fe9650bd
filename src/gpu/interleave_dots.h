#pragma once

#include "gpu/layout.h"
#include "gpu/target.h"
#include "ir/function.h"

namespace tegula::gpu {

/// In a loop whose dots are each waited for at once, as attention's backward pass has them, puts each wait off until
/// its result is needed, and starts a dot that needs no result before it. The arithmetic between dots then runs beside
/// one. A last dot that only accumulates runs on into the next iteration.
ir::Function interleave_dots(const ir::Function& function, const Target& target, Team team);

}  // namespace tegula::gpu
