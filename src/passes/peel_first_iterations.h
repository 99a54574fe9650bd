#pragma once

#include "ir/function.h"

namespace tegula::passes {

/// Whether a small loop of known length branches on being in its first iteration, as one that starts a running variance
/// does.
bool has_special_first_iterations(const ir::Function& function);
/// Runs those iterations before their loops. `simplify` then finds the branches decided.
ir::Function peel_first_iterations(const ir::Function& function);

}  // namespace tegula::passes
