#pragma once

#include "ir/function.h"
#include "ir/options.h"

namespace tegula::passes {

/// The target-independent pipeline, from tile IR to tile IR. `observer` may be empty.
ir::Function optimize(const ir::Function& function, const ir::PassObserver& observer);

}  // namespace tegula::passes
