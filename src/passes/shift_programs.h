#pragma once

#include "ir/function.h"

namespace tegula::passes {

/// A kernel that can run a part of its grid, since a GPU's axes 1 and 2 are short. It takes four more i32: where the
/// part starts along those axes, and the whole grid's extents along them.
ir::Function shift_programs(const ir::Function& kernel);

}  // namespace tegula::passes
