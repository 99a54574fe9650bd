#pragma once

#include <vector>

#include "ir/function.h"
#include "passes/checks/contract.h"

namespace tegula::passes {

/// Tests each `assume` and `multiple_of`, and drops all promises, so that no later pass believes a false one.
/// Adds the parameters of contract.h, and appends to `sites`.
ir::Function check_promises(const ir::Function& function, std::vector<CheckSite>& sites);

}  // namespace tegula::passes
